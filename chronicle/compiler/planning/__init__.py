"""How compiled rules can be run: in which order a chronicle's events are filled, and by which key rules divide.

A plan or a split changes only the cost. Every one of them must give the same results.
"""
