"""The compiler's passes, one a file. `compile_files` runs them in order, and each fills in more of the model.

A pass reports a fault and goes on where it can, so that a user sees all the faults of a file at once.
"""
