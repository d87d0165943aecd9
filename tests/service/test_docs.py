"""The session that opens docs/http.md."""

import json
import re
import shlex
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "http.md"


def abridges(shown, whole):
    if isinstance(shown, dict):
        return all(name in whole and abridges(value, whole[name]) for name, value in shown.items())
    if isinstance(shown, list):
        return len(shown) == len(whole) and all(map(abridges, shown, whole, strict=False))
    return shown == whole


def test_the_answers_are_as_shown(serve):
    server = serve()
    exchanges = re.findall(r"^\$ curl (.*)\n(.*)$", PAGE.read_text(), re.MULTILINE)
    assert len(exchanges) > 5
    for command, shown in exchanges:
        url, *words = shlex.split(command)
        options = dict(zip(words[::2], words[1::2], strict=True))
        body = options.get("-d") or options.get("--data-binary")
        method = options.get("-X", "POST" if body else "GET")
        answer = server.ok(method, url.removeprefix("localhost:8000"), content=body)
        assert abridges(json.loads(shown), answer), answer
