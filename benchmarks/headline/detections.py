"""Process creations in the shape of Sysmon's, and Sigma rules with the make-up of SigmaHQ's.

Nearly all names are made up, and no two command lines are equal. Fewer rules or events are a prefix of more.
"""

import json
import random
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cache import path_for
from benchmarks.headline.log import Log, iso
from benchmarks.streams import NEW_YEAR, Record

FOLDERS = [
    "C:\\Windows\\System32\\",
    "C:\\Program Files\\Acme\\",
    "C:\\Users\\Public\\",
    "C:\\ProgramData\\Cache\\",
    "C:\\Windows\\Temp\\",
]
# One event in 200 is one of these, so that public rules have hits to compare too.
SUSPECTS = [
    ("whoami.exe", "/priv"),
    ("net.exe", "user helper /add"),
    ("certutil.exe", "-urlcache -f http://files.example/a"),
    ("schtasks.exe", "/create /sc minute /tn update /tr C:\\Users\\Public\\a.exe"),
    ("vssadmin.exe", "delete shadows /all"),
]
SOMETIMES_MISSING = ("Company", "OriginalFileName", "ParentCommandLine")


class _Words(random.Random):
    """Draws from the programs and flags that rules and events share."""

    def __init__(self, seed: str) -> None:
        super().__init__(1)
        self.programs = [f"{self.word()}.exe" for _ in range(900)]
        self.flags = [self.choice(["-", "/", "--", ""]) + self.word() for _ in range(6000)]
        self.seed(seed)

    def word(self) -> str:
        return "".join(
            self.choice("bcdfgklmnprstvz") + self.choice("aeiou") for _ in range(self.randint(2, 5))
        )

    def pick(self, items: list[str], skew: float) -> str:
        return items[int(len(items) * self.random() ** skew)]

    def some(self, items: list[str], most: int, before: str = "") -> list[str]:
        return sorted({before + self.pick(items, 1.5) for _ in range(self.randint(1, most))})

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.getrandbits(128), version=4))


@dataclass(frozen=True)
class Processes(Log):
    events: int = 200_000

    def arrivals(self) -> Iterator[Record]:
        words = _Words("events")
        return (_event(words, number) for number in range(self.events))


def pack(rules: int) -> Path:
    """A folder with one rule in each file."""
    folder, words = path_for(f"{rules} Sigma rules", "sigma"), _Words("rules")
    folder.mkdir(exist_ok=True)
    for number in range(rules):
        (folder / f"{number}.yml").write_text(json.dumps(_rule(words, number), indent=2))  # JSON is YAML
    return folder


def _rule(words: _Words, number: int) -> Record:
    image, flags = words.pick(words.programs, 2.5), words.flags
    searches: Record = {}
    if words.random() < 0.7:
        searches["selection_image"] = [{"Image|endswith": f"\\{image}"}, {"OriginalFileName": image.upper()}]
    lines = [
        {"CommandLine|contains": words.some(flags, 20)},
        {"CommandLine|contains|all": words.some(flags, 3)},
        {"CommandLine|contains|windash": [" -" + words.pick(flags, 2).lstrip("-/")]},
        {"CommandLine": f"*{words.pick(flags, 3)}*{words.pick(flags, 3)}*"},
        {"CommandLine|re": words.pick(flags, 2) + r"\s+\S{4,}"},
        {
            "ParentImage|endswith": words.some(words.programs, 6, "\\"),
            "CurrentDirectory|startswith": words.choice(FOLDERS),
        },
    ]
    [searches["selection_line"]] = words.choices(lines, [45, 25, 8, 6, 4, 12])
    if words.random() < 0.28:
        filters = [
            {"ParentImage|startswith": words.choice(FOLDERS)},
            {"Company": None},
            {"ParentCommandLine|contains": words.some(flags, 5)},
        ]
        searches["filter"] = words.choice(filters)
    return {
        "title": f"Rule {number}",
        "id": words.uuid(),
        "level": "medium",
        "logsource": {"category": "process_creation", "product": "windows"},
        "detection": searches
        | {"condition": "all of selection_*" + " and not filter" * ("filter" in searches)},
    }


def _command_line(words: _Words, image: str) -> str:
    harmless = words.flags[-1500:]
    arguments = [
        words.choice(harmless) if words.random() < 0.1 else words.word() for _ in range(words.randint(1, 12))
    ]
    arguments += [words.pick(words.flags, 2)] * (words.random() < 0.15)
    program = words.choice([image, image.lower(), f'"{image}"'])
    return " ".join([program, *arguments, f"{words.getrandbits(48):x}"])


def _event(words: _Words, number: int) -> Record:
    name, parent = words.pick(words.programs, 4), words.choice(FOLDERS) + words.pick(words.programs, 6)
    name, arguments = words.choice(SUSPECTS) if words.random() < 0.005 else (name, "")
    image = words.choice(FOLDERS) + words.choice([name, name.title()])
    event = {
        "time": iso(NEW_YEAR.timestamp() + number),
        "type": "process_creation",
        "Image": image,
        "OriginalFileName": name,
        "CommandLine": f"{_command_line(words, image)} {arguments}".rstrip(),
        "ParentImage": parent,
        "ParentCommandLine": _command_line(words, parent),
        "CurrentDirectory": words.choice(FOLDERS),
        "User": f"CORP\\user{words.randrange(500)}",
        "Computer": f"ws{words.randrange(300)}.corp.example",
        "IntegrityLevel": "Medium",
        "Company": "Acme Corporation",
        "Product": "Acme Tools",
        "Description": f"The {name.removesuffix('.exe')} utility",
        "Hashes": f"MD5={words.getrandbits(128):032X},SHA256={words.getrandbits(256):064X}",
        "ProcessGuid": words.uuid(),
        "ProcessId": words.randrange(30000),
        "ParentProcessId": words.randrange(30000),
    }
    return {
        key: value for key, value in event.items() if key not in SOMETIMES_MISSING or words.random() < 0.9
    }
