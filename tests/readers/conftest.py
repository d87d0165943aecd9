import pytest

from chronicle.events.decoder import Decoder
from chronicle.readers import Stream, inputs
from chronicle.readers.stream import skimming


@pytest.fixture(params=[1 << 20, 64], ids=["whole", "in pieces"])
def stream_of(request, tmp_path, monkeypatch):
    """Saves a file and opens it. Reading it in small pieces puts a boundary in the middle of everything."""
    monkeypatch.setattr(inputs, "CHUNK", request.param)
    monkeypatch.setattr(skimming, "_PORTION", 100)

    def stream_of(content, name="events", skip_bad=False, encoding=None, decimal=None, **fields):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Stream(path, Decoder(**fields), skip_bad, encoding, decimal)

    return stream_of


@pytest.fixture
def read(stream_of):
    return lambda *given, **options: [event.record() for event in stream_of(*given, **options).events()]
