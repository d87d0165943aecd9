"""Where a command's picture goes."""

import sys
from pathlib import Path

from typer import BadParameter


def check_destination(path: Path, suffix: str, option: str) -> None:
    """Check the path before the work starts, so that swapped arguments cannot overwrite rules or events."""
    if str(path) == "-":
        return
    if path.exists() and not path.suffix.lower().startswith(suffix[:4]):
        raise BadParameter(f"{path} exists, and is no {suffix} file", param_hint=option)
    if not path.parent.is_dir():
        raise BadParameter(f"there is no folder {path.parent}", param_hint=option)


def save(path: Path, text: str) -> None:
    if str(path) == "-":
        sys.stdout.buffer.write(text.encode())
    else:
        path.write_text(text, "utf-8")
