"""`run` prints the same in any number of processes, and within any bound on memory."""

import json
import random
import subprocess
import sys

import pytest

from tests.service.test_workers import KEYED, keyed_stream

EAGER = """
import sys
sys.modules.update(numpy=None, pandas=None)  # as the command itself does
from chronicle.batch import parallel
from chronicle.cli import main
parallel.FEWEST_EVENTS = 0
main()
"""
RULES = (
    KEYED
    + 'chronicle typo { event(a[kk=1], T) }\nchronicle tick { event(cron["* * * * *"], T) noevent(b, (T - 1, T)) }'
)


@pytest.mark.parametrize("shown", [[], ["--format=csv", "--until=oo"], ["--count"]], ids=" ".join)
@pytest.mark.parametrize("lists", [False, True])
def test_processes_and_memory_change_nothing_that_is_printed(tmp_path, shown, lists):
    rng = random.Random(4)
    events = [
        one | {"time": one["time"] // 2 + 60 * n} for n in range(25) for one in keyed_stream(rng, lists)
    ]
    (tmp_path / "r.crs").write_text(RULES)
    (tmp_path / "e.jsonl").write_text("".join(json.dumps(one) + "\n" for one in events))

    def printed(*options):
        words = [sys.executable, "-c", EAGER, "run", "r.crs", "e.jsonl", *shown, *options]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True)
        # The first few pending results are listed, and which those are is not fixed.
        return done.stdout, [line for line in done.stderr.splitlines() if "] is pending" not in line]

    alone = printed("--workers=1")
    assert len(alone[0]) > 150 and any("kk" in note for note in alone[1])
    assert printed("--workers=3", "--memory=1") == alone


def test_a_pack_is_shared_out_by_events(tmp_path):
    rules = [f'chronicle r{n}[?t] {{ event(a[t=?t], T) like(?t, "*w{n} *") }}' for n in range(60)]
    (tmp_path / "r.crs").write_text("\n".join([*rules, "chronicle pair { event(r1, A) event(r2, B) A = B }"]))
    rng = random.Random(5)
    texts = [" ".join(f"W{rng.randrange(50)} " for _ in range(3)) for _ in range(2000)]
    lines = [json.dumps({"time": n // 3, "type": "a", "t": text}) + "\n" for n, text in enumerate(texts)]
    (tmp_path / "e.jsonl").write_text("".join(lines))

    def printed(workers):
        words = [sys.executable, "-c", EAGER, "run", "r.crs", "e.jsonl", "--workers", workers]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True)
        return done.stdout, done.stderr

    alone = printed("1")
    assert alone[0].count("\n") > 5000 and "no event met the conditions" in alone[1]
    assert printed("2") == alone
