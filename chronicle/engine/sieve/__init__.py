"""Keeps an event from the patterns whose conditions it cannot meet, at a cost that does not grow with their number.

`fields` searches each field once, for all that any pattern wants of it, and `derived` lets a computed value be
searched like a field. `guards` turns a pattern's conditions into
a formula over what that search finds. `sieve` files each guard under its rarest required clue.
The sieve decides no match: what it lets through is matched as any other event.
"""
