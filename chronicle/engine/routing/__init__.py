"""Gets each event to the patterns that it matches, and makes the events that only time or other events cause.

An event is routed by its type, and then by a constant. Each match becomes an *entry* in a pattern's subscription.
Routing decides nothing: it only collects entries, and schedules the rules that have new ones.
"""
