"""`make test` says which build it means to test. These hold it to that."""

import os
import shutil
import sys
import sysconfig
from importlib import import_module
from pathlib import Path

import pytest

import chronicle

CHECKOUT = Path(__file__).parents[2]
BUILD = os.environ.get("TEST_BUILD")
installed = pytest.mark.skipif(BUILD != "installed", reason="for `make test-installed`")


def hot_files():
    paths = [path.relative_to(CHECKOUT) for path in (CHECKOUT / "chronicle/engine").rglob("[!_]*.py")]
    names = [
        ".".join(path.with_suffix("").parts)
        for path in paths
        if path.parts[2] not in ("beliefs", "inspect", "uncertain") or path.parent.name == "tracking"
    ]
    assert len(names) > 44
    assert "chronicle.engine.inspect.tracking.tracker" in names
    names += ["chronicle.forecast.predictor", "chronicle.forecast.situation"]
    return [Path(import_module(name).__file__) for name in names]


def has_build_tools():
    compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC")).split()[0]
    return shutil.which(compiler) and Path(sysconfig.get_path("include"), "Python.h").exists()


@pytest.mark.skipif(BUILD != "source", reason="for `make test-source`")
def test_the_source_run_imports_the_source():
    assert {(path.is_relative_to(CHECKOUT / "chronicle"), path.suffix) for path in hot_files()} == {
        (True, ".py")
    }


@installed
def test_the_installed_run_imports_the_installed_package():
    assert Path(chronicle.__file__).is_relative_to(sys.prefix)


@installed
def test_the_engine_is_compiled_wherever_it_can_be():
    assert {path.suffix for path in hot_files()} == {".so" if has_build_tools() else ".py"}


@installed
@pytest.mark.parametrize(
    ("folder", "place"), [("chronicle", "."), ("grammar", "grammar"), ("service", "service")]
)
def test_every_file_is_installed(folder, place):
    source, target = CHECKOUT / folder, Path(chronicle.__file__).parent / place
    files = [path for path in source.rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts]
    assert files
    assert [path for path in files if not (target / path.relative_to(source)).exists()] == []
