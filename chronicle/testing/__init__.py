"""Runs users' tests of their rules. A test is plain text: these rules, on these events, give these results.

`script` parses a `.test` file into cases, `inputs` loads what a case names, and `runner` runs it. `results` and
`messages` compare what happened with what was expected.

What must stay true:

- A case gives the same results as `chronicle run` would.
- A test that cannot be run is *broken*, not *failed*: it says nothing about the rules.
"""

from chronicle.testing.junit import junit_xml
from chronicle.testing.runner import CaseOutcome, run_case, run_file
from chronicle.testing.script import Case, ScriptError, find_scripts, parse_script, read_script

__all__ = [
    "Case",
    "CaseOutcome",
    "ScriptError",
    "find_scripts",
    "junit_xml",
    "parse_script",
    "read_script",
    "run_case",
    "run_file",
]
