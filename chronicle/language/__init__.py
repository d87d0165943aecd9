"""From the text of a rule file to its syntax tree, and the messages about its faults.

Every node keeps its place in the file, so that any later pass can point at the text. Nothing here knows what a
statement means, apart from the table of functions.
"""
