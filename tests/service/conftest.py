import pytest

from chronicle.service.workers import replay

from .harness import Receiver, Server


@pytest.fixture(autouse=True)
def frequent_bases(monkeypatch):
    """Tests are short, so in this process a key gets a new base after a few events."""
    monkeypatch.setattr(replay, "EVENTS_BETWEEN_BASES", 3)


@pytest.fixture
def serve(tmp_path):
    """Starts a real server on this test's data folder."""
    servers = []

    def start(*options, rules=None, **how):
        server = Server(tmp_path / f"data{len(servers)}", *options, **how)
        servers.append(server)
        server.start()
        if rules:
            server.upload(rules)
        return server

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def configured(serve, tmp_path):
    """Starts a server from the text of a configuration, with its rules in a file beside that."""

    def start(text, rules, *options, **how):
        (tmp_path / "served.crs").write_text(rules)
        (tmp_path / "chronicle.toml").write_text(f'rules = "served.crs"\nworkers = 0\n{text}')
        return serve("--config", tmp_path / "chronicle.toml", *options, **how)

    return start
