"""Who may call, and how much at once."""

import re
import select
import socket
import stat
import sys
from contextlib import ExitStack

import pytest

from chronicle.service import server as serving
from chronicle.service.settings import MAX_HEADERS, MAX_STREAMS, ServiceSettings

from .harness import PAIR, command, event, eventually


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_no_web_page_reaches_a_local_service(serve):
    server = serve()
    assert "http://127.0.0.1:" in server.printed

    def status(**headers):
        return server.post("/events", json=event("a", 1), headers=headers).status_code

    for origin in ("https://example.org", "null", "http://127.0.0.1:1", f"{server.base_url}.example.org"):
        assert status(Origin=origin) == 403
    for host in ("example.org", "127.0.0.1.example.org:80", "localhost.example.org"):
        assert status(Host=host) == status(Host=host, Origin=f"http://{host}") == 403
    assert server.ok("GET", "/health")["events"] == 0
    assert status(Origin=f"http://127.0.0.1:{server.port}") == 200
    assert status(Host="localhost:8000") == status(Host="[::1]:8000") == status(Host="[::1]") == 200


def test_each_token_does_only_its_own(serve):
    server = serve("--ingest-token", "in", env={"CHRONICLE_READ_TOKEN": "out"})
    admin = re.search(r"^Token .*: (\S+)$", server.printed, re.MULTILINE)[1]
    assert stat.S_IMODE((server.data / "token").stat().st_mode) == 0o600
    server.restart()
    assert admin not in server.printed + server.log.read_text()

    paths = server.ok("GET", "/openapi.json")["paths"]
    calls = [(method.upper(), re.sub("{.*}", "1", path)) for path in paths for method in paths[path]]
    for method, path in calls:

        def status(headers, method=method, path=path):
            with server.stream(method, path, headers=headers) as response:
                return response.status_code

        if path not in ("/health", "/"):
            assert status({}) == status(bearer("wrong")) == 401
            assert (status(bearer("in")) != 403) == (
                method == "POST" and path in ("/events", "/v1/logs", "/v1/metrics")
            )
        assert (status(bearer("out")) != 403) == (method == "GET")
        assert status(bearer(admin)) not in (401, 403, 500)
    assert server.ok("GET", "/health") == {"status": "ok"}
    assert server.get("/metrics", headers={**bearer("out"), "Host": "chronicle.example.org"}).is_success
    assert (
        server.get("/metrics", headers={**bearer(admin), "Origin": "https://example.org"}).status_code == 403
    )


@pytest.mark.parametrize(("host", "needed"), [("0.0.0.0", True), ("::", True), ("", True), ("::1", False)])
def test_any_host_but_loopback_gets_a_token(tmp_path, host, needed):
    assert bool(serving.tokens_for(ServiceSettings(tmp_path, host)).admin) == needed


def test_overload_is_refused_and_passes(serve):
    server = serve(rules=PAIR)
    with ExitStack() as connections:

        def connect(request):
            client = connections.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            client.sendall(request)
            return client

        for _ in range(MAX_STREAMS):
            connect(b"GET /recognitions/stream HTTP/1.1\r\nHost: localhost\r\n\r\n").recv(1)
        with server.stream("GET", "/recognitions/stream") as refused:
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")

        unfinished = b"POST /events HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (32 << 20)
        senders = [connect(unfinished + b" " * (30 << 20)) for _ in range(9)]
        [refused, *_], _, _ = select.select(senders, [], [], 30)
        assert refused.recv(100).startswith(b"HTTP/1.1 429")
        assert server.get("/health").is_success and server.get("/recognitions").is_success
    eventually(lambda: server.post("/events", json=event("a", 1)).is_success)
    with server.following():
        assert "traceback" not in server.log.read_text()


def test_headers_that_never_end_lose_their_connection(serve):
    impatient = (
        "import runpy, chronicle.service.settings as settings; settings.MAX_HEADERS_WAIT = 0.3;"
        "runpy.run_module('chronicle.cli', run_name='__main__')"
    )
    server, start = (
        serve(program=[sys.executable, "-c", impatient]),
        b"GET /health HTTP/1.1\r\nHost: localhost\r\n",
    )
    with ExitStack() as connections, server.following() as messages:
        clients = []
        for request in (b"", start, start + b"\r\n" + start, start + b"X: " + b"x" * MAX_HEADERS):
            clients.append(
                connections.enter_context(socket.create_connection(("127.0.0.1", server.port), 30))
            )
            clients[-1].sendall(request)
        answers = [client.makefile("rb").read()[9:12] for client in clients]
        assert answers == [b"", b"", b"200", b"400"]
        server.upload(PAIR)
        server.send_events(event("a", 1, k=1), event("b", 2, k=1))
        assert next(messages)[1] == "recognized"  # a quiet stream is not cut


@pytest.mark.parametrize(
    "options",
    [
        ("--lateness", "soon"),
        ("--webhook", "example.org"),
        ("--webhook", "http://127.0.0.1:99999"),
        ("--token", "same", "--read-token", "same"),
    ],
)
def test_a_wrong_call_makes_no_store(tmp_path, options):
    run = command("serve", *options, cwd=tmp_path)
    assert (run.returncode, options[0] in run.stderr, list(tmp_path.iterdir())) == (2, True, [])
