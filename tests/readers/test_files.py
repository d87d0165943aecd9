"""The cases of files.toml and formats.toml, through each way of reading a file."""

import json
import tomllib
from itertools import batched
from pathlib import Path

import pytest
from typer.testing import CliRunner

import chronicle
from chronicle.cli import application
from chronicle.readers.options import FormatOptions
from chronicle.spark.job import Job
from tests.spark import shuffling


def cases_in(name):
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))["case"]


CASES = cases_in("files.toml") + cases_in("formats.toml")


@pytest.fixture(params=CASES, ids=[case["name"] for case in CASES])
def case(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in {"rules.crs": request.param["rules"], **request.param["files"]}.items():
        Path(name).write_text(content)
    return {"options": [], **request.param}


def check(case, records):
    assert sorted([one["chronicle"], one["args"], one["time"]] for one in records) == sorted(case["expect"])


@pytest.mark.parametrize("way", [[], ["--follow"]], ids=["run", "follow"])
def test_on_the_command_line(case, way):
    words = ["run", "rules.crs", *case["files"], "--until", "oo", *case["options"], *way]
    done = CliRunner().invoke(application(["run"]), words, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    check(case, map(json.loads, done.stdout.splitlines()))


def options_of(case):
    """The reading options, and whether bad rows are skipped."""
    words = [word for word in case["options"] if word != "--skip-bad"]
    fields = {name[2:].replace("-", "_"): value for name, value in batched(words, 2, strict=True)}
    return fields, words != case["options"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_in_python(case):
    options, skip_bad = options_of(case)
    results = chronicle.recognize(
        chronicle.load("rules.crs"), list(case["files"]), "oo", skip_bad=skip_bad, **options
    )
    check(case, [one.record() for one in results])


def test_on_spark_shards(case):
    options, skip_bad = options_of(case)
    format, fields = FormatOptions.split(options)
    job = Job.of(chronicle.load("rules.crs"), 2, "oo", fields=fields, format=format, skip_bad=skip_bad)
    check(case, shuffling.records(shuffling.run(job, shuffling.of_files(job, case["files"]))))
