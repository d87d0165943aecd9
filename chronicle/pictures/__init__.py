"""Draws pictures as SVG and HTML: a rule's constraint network (`network`), and the report of a run (`report`).

What must stay true:

- A picture is one file, with no script and nothing to fetch.
- Text from rules and events is added only through `markup`, which escapes it.
- What a report keeps in memory does not grow with the number of events (`tally`).
"""
