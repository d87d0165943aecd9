"""Rules from a text, a file or a folder."""

import os
from pathlib import Path

from chronicle.compiler import Rules, Tables, compile_files
from chronicle.readers.text import rule_text


def compile(text: str, *, name: str = "<rules>", time_unit: str = "s", tables: Tables | None = None) -> Rules:
    """Compile the text of a rule file. Raises RuleError."""
    return compile_files({name: text}, time_unit, tables)


def load(path: str | os.PathLike[str], *, time_unit: str = "s", tables: Tables | None = None) -> Rules:
    """Compile a rule file, or every .crs file below a folder. Raises RuleError."""
    return compile_files(
        {str(file): rule_text(file.read_bytes()) for file in rule_files(path)}, time_unit, tables
    )


def rule_files(path: str | os.PathLike[str]) -> list[Path]:
    root = Path(path)
    if not root.is_dir():
        return [root]
    if files := files_below(root, ".crs"):
        return files
    raise FileNotFoundError(f"there is no .crs file in {root}")


def files_below(folder: Path, suffix: str) -> list[Path]:
    """Without the hidden ones, and those of hidden folders."""
    found = [file for file in sorted(folder.rglob("*")) if file.suffix.lower() == suffix and file.is_file()]
    return [
        file for file in found if not any(part.startswith(".") for part in file.relative_to(folder).parts)
    ]
