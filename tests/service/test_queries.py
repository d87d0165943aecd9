"""Searching events, conditional uploads, and comparing a file with the installed rules."""

import re

from .harness import PAIR, event


def test_searching_editing_and_comparing(serve):
    server = serve("--workers=0", rules=PAIR)
    server.send_events(event("a", 10, k=1, user={"name": "Ann"}), event("b", 20, k=1, tags=["x", "y"]))
    server.send_events(event("a", 100, k=2))
    server.send_events(event("a", 5, k=3))
    server.ok("DELETE", "/events/4")

    def seqs(**params):
        return [one["seq"] for one in server.ok("GET", "/events", params=params)["events"]]

    assert seqs() == [4, 3, 2, 1]
    assert seqs(type="a", since=10) == [3, 1]
    assert seqs(where="user.name:Ann") == seqs(text="aNN") == [1]
    assert seqs(where=["tags:y", "k:1"]) == [2]
    assert seqs(since="1min") == [3]
    page = server.ok("GET", "/events?limit=3")
    assert [one["retracted"] for one in page["events"]] == [True, False, False]
    assert seqs(before=page["next"]) == [1]
    assert "15min" in server.get("/events?since=soon").json()["detail"]

    path = "/chronicles/rules.crs"
    read = {"If-Match": server.get(path).headers["etag"]}
    assert server.put(path, content=PAIR + "// mine", headers=read).status_code == 200
    assert server.put(path, content=PAIR, headers=read).status_code == 412
    assert server.put(path, content=PAIR, headers={"If-None-Match": "*"}).status_code == 412
    assert server.delete(path, headers=read).status_code == 412
    assert server.get(path).text == PAIR + "// mine"
    assert server.put("/chronicles/other.crs?strict=true", content=PAIR).status_code == 409

    text = PAIR.replace("60", "5") + "state up[?k] { initiated { event(a[k=?k], T) } }"
    tried = server.ok("POST", "/backtests?file=rules.crs&compare=true", content=text)
    assert tried["counts"] == {"pair": 0, "up": 2}
    assert tried["lost"] == {"count": 1, "results": [{"chronicle": "pair", "args": [1], "time": 20}]}
    assert tried["added"]["count"] == 2


def test_every_call_refuses_an_unknown_parameter(serve, receiver):
    server = serve("--workers=0", "--webhook", receiver.url)
    paths = server.ok("GET", "/openapi.json")["paths"]
    for path in paths.keys() - {"/health", "/metrics"}:
        for method in paths[path]:
            needed = {"within": "1s"} if (method, path) == ("post", "/forecasts/model") else {}
            url = re.sub("{.*}", "1", path)
            answer = server.request(method, url, params=needed | {"stray": 1}, json={"time": 1})
            assert answer.status_code in (400, 422) and "stray" in answer.text, (method, path)
