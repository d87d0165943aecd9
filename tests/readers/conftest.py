import pytest

from chronicle.events.decoder import Decoder
from chronicle.events.time import SECOND
from chronicle.readers import inputs
from chronicle.readers.body import read_body
from chronicle.readers.options import FormatOptions
from chronicle.readers.stream import skimming
from chronicle.readers.stream.mixed import MixedStream


@pytest.fixture(params=[1 << 20, 64], ids=["whole", "in pieces"])
def stream_of(request, tmp_path, monkeypatch):
    """Saves a file and opens it. Reading it in small pieces puts a boundary in the middle of everything."""
    monkeypatch.setattr(inputs, "CHUNK", request.param)
    monkeypatch.setattr(skimming, "_PORTION", 100)

    def stream_of(content, name="events", skip_bad=False, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return MixedStream(path, SECOND, skip_bad, options)

    return stream_of


@pytest.fixture
def read(stream_of):
    return lambda *given, **options: [event.record() for event in stream_of(*given, **options).events()]


@pytest.fixture
def events_of(stream_of):
    """The records of a file's events, which must be those of a request with the same bytes and options."""

    def events_of(content, **options):
        data = content if isinstance(content, bytes) else content.encode()
        format, fields = FormatOptions.split(options)
        decoder = Decoder(**fields).stateless()
        stored = [(one.time, one.type, one.record()) for one in stream_of(data, **options).events()]
        batch = decoder.decode(read_body(data, "", (), decoder, format).records)
        posted = [(one.time, one.type, one.record()) for one in batch.events]
        assert (sorted(posted, key=lambda one: one[0]), batch.rejected) == (stored, [])
        return [record for _, _, record in stored]

    return events_of
