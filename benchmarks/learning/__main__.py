"""python -m benchmarks.learning planted | revision | discovery | beats FOLDER | chests FILE | pump FOLDER"""

import gc
import sys

from benchmarks.learning import discovery, planted, pump, recorded

TABLES = {
    "planted": planted.learnt_back,
    "revision": planted.revised,
    "discovery": discovery.compared,
    "beats": recorded.beats,
    "chests": recorded.chests,
    "pump": pump.faults,
}

if len(sys.argv) < 2 or sys.argv[1] not in TABLES:
    sys.exit(f"usage: {__doc__}")
gc.set_threshold(100_000)  # as the command line does
for row in TABLES[sys.argv[1]](*sys.argv[2:]):  # type: ignore[operator]
    print(
        "|",
        " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row),
        "|",
        flush=True,
    )
