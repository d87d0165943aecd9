"""Forecasts in the service: `training` fits a model, `follower` applies it to the log, and `alerts` announces.

What must stay true:

- Forecasts read the stored log on another thread, so ingest never waits for them to be computed.
- A forecast is announced once each time that it rises to the threshold, and no revision retracts it.
"""
