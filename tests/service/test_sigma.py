"""Sigma files in the rule folder and in uploads."""

import io
import sys
import tarfile
import zipfile

from tests.sigma_rules.pack import correlation, rule, text

from .harness import event

WITHOUT_EXTRA = [
    sys.executable,
    "-c",
    "import sys; sys.modules['sigma'] = None; from chronicle.cli import main; main()",
]
PAIR = "chronicle pair { event(up, A) event(down, B) B - A in [0, 60] }"
TWICE = text(correlation("twice", "event_count", "a", condition={"gte": 2}))


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def names(server):
    return sorted(
        one["name"] for one in server.ok("GET", "/chronicles")["chronicles"] if "." not in one["name"]
    )


def test_uploads(serve, tmp_path):
    server = serve("--workers", "0", env={"XDG_CACHE_HOME": str(tmp_path)})
    written = text(rule("a"), rule("bad", {"x|re": "(?=a)"}))
    [warning] = server.upload(written, "a.yml")["warnings"]
    assert (warning["line"], warning["message"][:16]) == (10, "'bad' is skipped")
    assert server.get("/chronicles/a.yml").text == written
    assert server.send_events(event("log", 1, step="a"))["recognized"] == 1
    for path in ("/checks", "/backtests"):
        assert len(server.ok("POST", path, params={"file": "a.yml"}, content=written)["warnings"]) == 1
    for useless in ("title: [", "transformations: [{type: value_placeholders}]"):
        assert server.put("/chronicles/a.yml", content=useless).status_code == 422

    server.upload(TWICE, "twice.yml")
    assert names(server) == ["twice"]
    assert server.delete("/chronicles/a.yml").status_code == 409
    server.ok("DELETE", "/chronicles/twice.yml")
    server.upload("chronicle a { event(other, T) }")
    assert [name[:2] for name in names(server)] == ["a", "a_"]
    for file in ("rules.crs", "a.yml"):
        server.ok("DELETE", f"/chronicles/{file}")

    files = {
        "x/a.yml": text(rule("a")),
        "twice.yml": TWICE,
        "pair.crs": PAIR,
        "ci.yml": "on: push",
        "README": "",
    }
    answer = server.ok("POST", "/chronicles?folder=pack", content=zipped(files))
    assert [one["file"] for one in answer["files"]] == ["pack/pair.crs", "pack/twice.yml", "pack/x/a.yml"]
    server.ok("POST", "/chronicles", files=[("file", (f"{name}.yml", text(rule(name)))) for name in "bc"])
    assert names(server) == ["b", "c", "pair", "twice"]

    (tmp_path / "d.yml").write_text(text(rule("d")))
    with tarfile.open(tmp_path / "pack.tgz", "w:gz") as archive:
        archive.add(tmp_path / "d.yml", "./d.yml")
    answer = server.ok("POST", "/chronicles?folder=pack", content=(tmp_path / "pack.tgz").read_bytes())
    assert len(answer["removed"]) == 3
    for body, status in [
        (zipped({"e.yml": text(rule("e")), "broken.crs": "chronicle {"}), 422),
        (zipped({"../e.yml": text(rule("e"))}), 422),
        (zipped({"e.yml": " " * 2**25 + " "}), 413),
        (zipped(files)[:-30], 422),
        (b"no archive", 422),
    ]:
        assert server.post("/chronicles", content=body).status_code == status
    assert names(server) == ["b", "c", "d"]


def test_a_folder_starts_again_without_the_extra(serve, tmp_path):
    (folder := tmp_path / "rules").mkdir()
    for name, content in {
        "a.yml": text(rule("a")),
        "twice.yml": TWICE,
        "gone.yml": text(rule("gone")),
    }.items():
        (folder / name).write_text(content)
    server = serve(folder, "--workers", "0", env={"XDG_CACHE_HOME": str(tmp_path)})
    server.send_events(event("log", 1, step="a", user="ann"))
    (folder / "gone.yml").unlink()
    server.restart()
    server.program = WITHOUT_EXTRA
    server.restart()
    server.upload(PAIR)
    refused = server.put("/chronicles/b.yml", content=text(rule("b")))
    assert (refused.status_code, "[sigma]" in refused.text) == (501, True)
    server.send_events(event("log", 2, step="a", user="ann"))
    server.clock(100)
    assert (names(server), server.found()) == (["pair", "twice"], [("twice", "ann", 2)])


def test_an_upload_neither_silences_a_rule_nor_wakes_one(serve, tmp_path):
    server = serve("--workers", "0", rules=PAIR, env={"XDG_CACHE_HOME": str(tmp_path)})
    server.upload("const HIGH = 90", "limits.crs")
    server.upload("state hot = temp.c > HIGH", "hot.crs")
    assert server.delete("/chronicles/limits.crs").status_code == 409
    assert server.put("/chronicles/limits.crs", content="const TOP = 90").status_code == 409
    server.upload("const HIGH = 95", "limits.crs")

    server.upload(text(rule("noisy"), rule("up")), "a.yml")
    server.ok("POST", "/rules/noisy/off")
    server.upload(text(rule("noisy", {"step": "other"})), "b.yml")
    found = server.send_events(event("up", 1), event("down", 2), event("log", 3, step="noisy"))
    assert [one["chronicle"] for one in found["recognitions"]] == ["pair"]
