from chronicle.events.decoder import Decoder
from chronicle.events.time import SECOND
from chronicle.readers import inputs
from chronicle.readers.block import Dialect
from chronicle.readers.live import LiveStream
from chronicle.runtime.clock import Clock
from chronicle.runtime.source import Lateness


def followed(*paths, **options):
    faults, clock = [], Clock("auto", Lateness(0))
    feed = LiveStream(
        [*map(str, paths)],
        Decoder(**options),
        Dialect(),
        clock,
        [],
        lambda _, error: faults.append(str(error)),
    )
    return [event.time // SECOND for batch in feed for event in batch.events], faults


def test_one_stored_file_makes_no_event_of_another_late(tmp_path):
    (tmp_path / "early").write_text("1 a\n2 a\n")
    (tmp_path / "later").write_text("1000 a\n")
    times, faults = followed(tmp_path / "later", tmp_path / "early")
    assert (sorted(times), faults) == ([1, 2, 1000], [])


def test_late_and_bad_lines_are_named_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "CHUNK", 30)
    (tmp_path / "events").write_text(f"{'50 a':29}\n1 a\n60 a\nx a\n1 a\n")
    times, faults = followed(tmp_path / "events")
    assert times == [50, 60]
    assert [fault.split("events:")[1][:7] for fault in faults] == ["2: late", "4: cann", "5: late"]
