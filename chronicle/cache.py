"""The user's cache folder, and the compiled form of large rule sets in it."""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Final

from chronicle.compiler import Rules, Tables, compile_files, without_collection
from chronicle.compiler.recompiling import recompile
from chronicle.compiler.rules import digest

# Less text than this compiles in under a second.
_LEAST_CACHED: Final = 100_000
_MOST_KEPT: Final = 8


def cache_folder() -> Path:
    """Raises OSError if there is none that only this user can write to."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "chronicle"
    except RuntimeError as error:
        raise OSError(error) from None
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if hasattr(os, "geteuid") and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        raise PermissionError(f"others can write to {folder}")
    return folder


def compiled(
    texts: Mapping[str, str],
    time_unit: str,
    tables: Tables | None,
    earlier: Rules | None = None,
    **options: Any,
) -> Rules:
    """As `compile_files`. Much text is compiled only where it differs from `earlier` rules, or from cached ones.

    If the cache cannot be used, it only takes longer.
    """
    if (size := sum(map(len, texts.values()))) < _LEAST_CACHED:
        return compile_files(texts, time_unit, tables, **options)
    known = earlier.files if earlier else {}
    if 2 * sum(len(text) for name, text in texts.items() if text == known.get(name)) <= size:
        earlier = _nearest(texts, time_unit)
    if earlier:
        rules = recompile(earlier, texts, time_unit, tables, **options)
    else:
        rules = compile_files(texts, time_unit, tables, **options)
    fresh = {rule.file for rule in set(rules.ordered).difference(earlier.ordered if earlier else ())}
    if sum(len(text) for name, text in texts.items() if name in fresh or not earlier) >= _LEAST_CACHED:
        with suppress(OSError, RecursionError):
            contents = pickle.dumps(_sizes(texts))
            name = f"{_compiler(time_unit)}-{hashlib.sha256(contents).hexdigest()}.rules"
            _store(contents + pickle.dumps(replace(rules, tables={})), cache_folder() / name)
    return rules


def _nearest(texts: Mapping[str, str], time_unit: str) -> Rules | None:
    """The cached rules that have most of the text, if that is over half. A file says first which texts it has."""
    sizes, shared = _sizes(texts), dict[Path, int]()
    with suppress(OSError, EOFError, pickle.UnpicklingError), without_collection():
        for file in cache_folder().glob(f"{_compiler(time_unit)}-*.rules"):
            with suppress(OSError, EOFError, pickle.UnpicklingError), file.open("rb") as stream:
                shared[file] = sum(sizes.get(one, 0) for one in pickle.load(stream))
        if shared and 2 * shared[best := max(shared, key=shared.__getitem__)] > sum(sizes.values()):
            with best.open("rb") as stream:
                pickle.load(stream)
                rules: Rules = pickle.load(stream)
            best.touch()
            return rules
    return None


def _sizes(texts: Mapping[str, str]) -> dict[str, int]:
    """By a digest of each file's name and text."""
    return {digest(f"{name}\0{text}"): len(text) for name, text in texts.items()}


def _store(content: bytes, file: Path) -> None:
    with tempfile.NamedTemporaryFile(dir=file.parent, suffix=file.suffix, delete=False) as unfinished:
        unfinished.write(content)
    Path(unfinished.name).replace(file)
    for old in sorted(file.parent.glob(f"*{file.suffix}"), key=os.path.getmtime)[:-_MOST_KEPT]:
        old.unlink()


@cache
def _compiler(time_unit: str) -> str:
    """Changes with all the code that compiled rules depend on."""
    folders = [files(f"chronicle.{name}") for name in ("compiler", "events", "grammar", "language")]
    sources = [file for folder in folders for file in sorted(Path(str(folder)).rglob("*"))]
    code = [file.read_bytes() for file in sources if file.suffix in (".py", ".lark")]
    return hashlib.sha256(b"".join([time_unit.encode(), *code])).hexdigest()[:24]
