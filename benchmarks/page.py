"""Writes figures into the performance page and the README, between their markers."""

import os
import platform
import re
from datetime import date
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
README = PAGE.parents[1] / "README.md"
CHART = PAGE.with_suffix(".svg")


def block(page: str, name: str) -> str:
    return _around(page, name)[1]


def with_block(page: str, name: str, text: str) -> str:
    before, _, after = _around(page, name)
    return f"{before}\n{text}\n\n{after}"


def _around(page: str, name: str) -> tuple[str, str, str]:
    """What lies before, within and after the block from `<!-- name -->` to the next `<!-- end -->`."""
    before, marker, rest = page.partition(f"<!-- {name} -->\n")
    within, end, after = rest.partition("<!-- end -->")
    if not (marker and end):
        raise ValueError(f"the page has no block for {name!r}")
    return before + marker, within, end + after


def write(path: Path, name: str, text: str) -> None:
    path.write_text(with_block(path.read_text(encoding="utf-8"), name, text), encoding="utf-8")


def setting(version: str) -> str:
    """The day, the hardware and the software of this run."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    hardware = f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"
    return f"{date.today()}; {hardware}; Python {platform.python_version()}; {version}"


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    model = details.exists() and re.search(r"model name\s*: (.+)", details.read_text())
    return model[1] if model else platform.machine()
