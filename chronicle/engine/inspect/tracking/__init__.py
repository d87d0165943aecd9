"""Follows the open instances of a chronicle, key by key, for forecasts.

A situation must not depend on any later event, nor on how the stream was cut into batches: a model trained on
such situations would have seen the future. These modules run for every event, and are compiled.
"""
