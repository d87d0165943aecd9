"""The HTTP interface: `guard` admits a request, and a module of `routes` answers it.

What must stay true:

- A route changes nothing itself. It hands a job to the writer.
- A refused request raises `Refusal`, which becomes an RFC 9457 problem document.
- The names and docstrings of routes and response models are published in `/openapi.json`.
"""
