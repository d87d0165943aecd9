"""What comes out of the engine: recognitions and the intervals of states, their records and their ids.

An id depends only on the rule and the events, never on the plan, the batches or a restart. Stores hold ids,
so a change to them needs a way to recognize the old ones.
"""
