"""Works out the intervals of states from their blocks and formulas.

Effects are applied in order of time behind the watermark, because one that is still to come can alter all that
follow it. An interval is announced once when it starts, and once when it ends.
"""
