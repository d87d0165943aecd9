"""The two parts of the build that pyproject.toml cannot express: finding packages, and compiling."""

import os
import sys
import tempfile
from glob import glob
from pathlib import Path

from setuptools import Distribution, Extension, find_namespace_packages, setup
from setuptools.errors import BaseError, CCompilerError

FOLDERS = {"chronicle": "chronicle", "chronicle.grammar": "grammar", "chronicle.service": "service"}
HOT_FOLDERS = [
    "evaluation",
    "matching",
    "persistence",
    "results",
    "routing",
    "scheduling",
    "sieve",
    "states",
    "inspect/tracking",
]
HOT_MODULES = [
    *sorted(glob("chronicle/engine/[!_]*.py")),
    *(module for folder in HOT_FOLDERS for module in sorted(glob(f"chronicle/engine/{folder}/[!_]*.py"))),
    *(
        f"chronicle/events/{name}.py"
        for name in (
            "day",
            "decoder",
            "event",
            "fields",
            "repeated_hour",
            "rows",
            "shape",
            "time",
            "time_choice",
            "time_reader",
            "values",
        )
    ),
    "chronicle/forecast/predictor.py",
    "chronicle/forecast/situation.py",
]


def packages() -> list[str]:
    """Every folder under the three roots, also those that hold only data."""
    found = list(FOLDERS)
    for package, folder in FOLDERS.items():
        found += [f"{package}.{name}" for name in find_namespace_packages(folder, exclude=["*__pycache__"])]
    return found


def can_compile() -> bool:
    """Whether an empty extension builds here: that takes a C compiler and Python's headers."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_probe(void) { return NULL; }\n")
        probe = Distribution({"ext_modules": [Extension("probe", [str(source)])]})
        command = probe.get_command_obj("build_ext")
        command.build_lib = command.build_temp = folder
        try:
            probe.run_command("build_ext")
        except BaseError, CCompilerError, OSError:
            return False
    return True


def extensions() -> list[Extension]:
    """The hot modules as one group, so that calls between them stay native.

    Only missing tools give an uncompiled build. A type error, or C that does not compile, stops it.
    """
    if not {"bdist_wheel", "build", "build_ext"} & set(sys.argv):
        return []  # metadata, a source archive or an editable install
    if not can_compile():
        print("warning: no C compiler or no Python headers; the engine stays uncompiled", file=sys.stderr)
        return []
    from mypyc.build import mypycify

    # The modules that are only imported need libraries that the build does not have.
    arguments = ["--follow-imports=silent", *HOT_MODULES]
    level = os.environ.get("MYPYC_OPT_LEVEL", "3")
    compiled = mypycify(arguments, opt_level=level, debug_level="0", group_name="chronicle.native")
    if sys.platform != "win32":
        # On 16 MB of generated C, GCC's check for this warning takes longer than compiling.
        for extension in compiled:
            extension.extra_compile_args = [*extension.extra_compile_args, "-Wno-misleading-indentation"]
    return compiled


setup(package_dir=FOLDERS, packages=packages(), ext_modules=extensions())
