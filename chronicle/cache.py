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


def compiled(texts: Mapping[str, str], time_unit: str, tables: Tables | None, **options: Any) -> Rules:
    """As `compile_files`. If the cache cannot be used, it only takes longer."""
    if sum(map(len, texts.values())) < _LEAST_CACHED:
        return compile_files(texts, time_unit, tables, **options)
    digest = hashlib.sha256(_compiler() + ascii((texts, time_unit, tables, options)).encode()).hexdigest()
    with suppress(OSError, EOFError, pickle.UnpicklingError), without_collection():
        file = cache_folder() / f"{digest}.rules"
        rules: Rules = pickle.loads(file.read_bytes())
        file.touch()
        return replace(rules, tables=tables or {})
    rules = compile_files(texts, time_unit, tables, **options)
    with suppress(OSError, RecursionError):
        _store(pickle.dumps(replace(rules, tables={})), cache_folder() / f"{digest}.rules")
    return rules


def _store(content: bytes, file: Path) -> None:
    with tempfile.NamedTemporaryFile(dir=file.parent, suffix=file.suffix, delete=False) as unfinished:
        unfinished.write(content)
    Path(unfinished.name).replace(file)
    for old in sorted(file.parent.glob(f"*{file.suffix}"), key=os.path.getmtime)[:-_MOST_KEPT]:
        old.unlink()


@cache
def _compiler() -> bytes:
    """Changes with all the code that compiled rules depend on."""
    folders = [files(f"chronicle.{name}") for name in ("compiler", "events", "grammar", "language")]
    sources = [file for folder in folders for file in sorted(Path(str(folder)).rglob("*"))]
    code = [file.read_bytes() for file in sources if file.suffix in (".py", ".lark")]
    return hashlib.sha256(b"".join(code)).digest()
