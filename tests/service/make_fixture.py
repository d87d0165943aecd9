"""Writes the store that later versions must still read. Run it when the format's number changes."""

import gzip
import json
import tempfile
from pathlib import Path

from .harness import MIXED, UNANSWERED, Server, pieces, stream
from .test_operations import FIXTURE

with tempfile.TemporaryDirectory() as folder:
    server = Server(Path(folder, "data"), "--id-field", "n")
    server.start()
    server.upload(MIXED + UNANSWERED)
    events = stream(60)
    for batch in pieces(events[:30], 10):
        server.send_events(*batch)
    server.send_events(*events[29:40])  # with a duplicate, so they are stored decoded
    server.ok("POST", "/events", content=json.dumps(events[40:], indent=40))  # long, so compressed
    server.stop()
    FIXTURE.write_bytes(gzip.compress((server.data / "chronicle.db").read_bytes(), mtime=0))
