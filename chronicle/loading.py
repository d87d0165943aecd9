"""Rules from a text, a file or a folder."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath

from chronicle import sigma
from chronicle.cache import compiled
from chronicle.compiler import Rules, Tables, compile_files
from chronicle.language.diagnostics import Diagnostic
from chronicle.readers.text import rule_text

RULE_SUFFIXES = (".crs", *sigma.SUFFIXES)

type PathLike = str | os.PathLike[str]


def compile(text: str, *, name: str = "<rules>", time_unit: str = "s", tables: Tables | None = None) -> Rules:
    """Compile the text of a rule file. Raises RuleError."""
    return compile_files({name: text}, time_unit, tables)


def load(
    path: PathLike,
    *,
    time_unit: str = "s",
    tables: Tables | None = None,
    sigma_pipeline: PathLike | Iterable[PathLike] = (),
) -> Rules:
    """Compile a rule file, or every .crs and Sigma file below a folder. Raises RuleError."""
    texts, skipped = translated(path, sigma_pipeline)
    rules = compiled(texts, time_unit, tables)
    rules.warnings += skipped
    return rules


def translated(
    path: PathLike, pipelines: PathLike | Iterable[PathLike]
) -> tuple[dict[str, str], list[Diagnostic]]:
    """Each file's text in the rule language, and a warning for each Sigma rule that is skipped."""
    files = {str(file): text for file, text in rule_files(path).items()}
    names = [pipelines] if isinstance(pipelines, (str, os.PathLike)) else pipelines
    texts = sigma.translate(files, sigma.read_pipelines(names))
    if texts.keys() == files.keys():
        sigma.refuse_if_all_skipped(files, texts)
    return files | texts, [
        one for name, text in texts.items() for one in sigma.skipped(name, files[name], text)
    ]


def rule_files(path: PathLike) -> dict[Path, str]:
    """The text of the file, or of each rule file below the folder."""
    root = Path(path)
    if not root.is_dir():
        return {root: rule_text(root.read_bytes())}
    if files := without_other_yaml({file: file.read_bytes() for file in files_below(root, *RULE_SUFFIXES)}):
        return files
    raise FileNotFoundError(f"there is no .crs file or Sigma rule in {root}")


def without_other_yaml[P: PurePath](files: Mapping[P, bytes]) -> dict[P, str]:
    texts = {file: rule_text(data) for file, data in files.items()}
    return {
        file: text
        for file, text in texts.items()
        if not sigma.is_sigma(file.name) or sigma.resembles_sigma(text)
    }


def files_below(folder: Path, *suffixes: str) -> list[Path]:
    found = [file for file in folder.rglob("*") if is_listed(file.parts[len(folder.parts) :], suffixes)]
    return sorted(file for file in found if file.is_file())


def is_listed(parts: tuple[str, ...], suffixes: tuple[str, ...]) -> bool:
    """Whether a file within a folder counts: hidden ones do not, nor those of hidden folders."""
    return parts[-1].lower().endswith(suffixes) and not any(part.startswith(".") for part in parts)
