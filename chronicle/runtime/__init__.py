"""What drives an engine over a live stream. The engine has no clock, so this package owns time.

`clock` turns the arrivals of events into a watermark, for the service, `Recognizer`, `run --follow` and Spark.
The service also asks it for the watermark of each type of event.
It follows each `source` apart, and asks three questions of it: how late its events come (`delay`), whether its
times keep pace with the wall clock (`pace`), and whether a sudden later time can be believed (`jumps`).

`recognizer` is the engine and a clock for Python. `pushing` drives an engine over stored events,
and `ending` says what the end of any stream decides.

`memory` estimates the size of an engine's state, and `spilling` moves keys to a temporary file when it is too large.

No part of the clock reads the wall clock. The caller says what time it is, so a test can simulate hours in a moment.
"""
