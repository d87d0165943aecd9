# Needs only Python 3.15+ and make. All that is installed goes into two environments:
DEV := .venv
INSTALLED := build/installed
# The first runs the source in place. The second holds the compiled package, as a user would have it.

LOWEST := build/lowest

PYTHON ?= python3
PORT ?= 8000
LOCK := requirements.lock
UV := $(DEV)/bin/uv
INSTALL := $(UV) pip install --quiet --constraints $(LOCK)
SOURCES := $(shell find chronicle grammar service -name __pycache__ -prune -o -type f -print)

# Every extra but Spark, which is large and has a target of its own.
EXTRAS = $(shell $(PYTHON) -c 'import tomllib; \
	extras = tomllib.load(open("pyproject.toml", "rb"))["project"].get("optional-dependencies", {}); \
	print(*(f"--extra {name}" for name in extras if name != "spark"))')
TOOLS = --requirements pyproject.toml $(EXTRAS) --group dev
# The engine must also work uncompiled, so these run on both builds.
ON_BOTH := tests/distribution/test_build.py tests/cases/test_cases.py tests/engine tests/language
# These are about servers, clocks, formats and the compiler, which are not compiled. They run on the source, during the build.
ON_SOURCE := tests/sigma_rules tests/language/test_recompiling.py \
	$(patsubst %,tests/service/test_%.py,alertmanager clock connectors delivery \
	formats refusals routes safety shippers sigma standby switches)

# Without bytecode, each process that a test starts would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

# PYTHONSAFEPATH keeps the checkout off the path of each Python that a test starts.
# The tests fill the cores already, so BLAS's own threads would only wait for each other.
PYTEST_INSTALLED := OPENBLAS_NUM_THREADS=1 TEST_BUILD=installed PYTHONSAFEPATH=1 $(INSTALLED)/bin/pytest -q
PYTEST_SOURCE := TEST_BUILD=source $(DEV)/bin/pytest -q

.PHONY: lint lint-style lint-types lint-imports
.PHONY: run test test-installed test-source test-lowest test-kills test-spark format lock bench bench-spark clean

run: $(INSTALLED)/package
	$(INSTALLED)/bin/chronicle serve samples/plant --port $(PORT)

# Compiling keeps only one core busy, so the checks that need no build run beside it.
# Optimizing the C takes minutes, and no test is timed. The folder is its own, so that nothing is measured on this build.
test: lint-style
	MYPYC_OPT_LEVEL=0 $(MAKE) --jobs 2 INSTALLED=build/unoptimized test-installed test-source lint-types lint-imports

lint: lint-style lint-types lint-imports

lint-style: $(DEV)/tools
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check

lint-types: $(DEV)/tools
	$(DEV)/bin/mypy

# Only once installed is the service inside the package, where the import rules can see it.
lint-imports: $(INSTALLED)/tools
	cd $(INSTALLED) && bin/lint-imports --no-cache "$(CURDIR)/.importlinter"

test-installed: $(INSTALLED)/tools
	$(PYTEST_INSTALLED) -n 3 --dist worksteal $(addprefix --ignore=,$(ON_SOURCE))

test-source: $(DEV)/tools
	$(PYTEST_SOURCE) -n 2 --dist worksteal $(ON_BOTH) $(ON_SOURCE)

# The source, with the oldest version of each library that pyproject.toml allows. TESTS= names the tests.
test-lowest: | $(UV)
	$(UV) venv --quiet --clear --python $(DEV) $(LOWEST)
	$(UV) pip compile --quiet --python $(LOWEST) --resolution lowest-direct pyproject.toml $(EXTRAS) \
		--output-file $(LOWEST)/pins.txt
	$(UV) pip install --quiet --compile-bytecode --python $(LOWEST) --constraints $(LOWEST)/pins.txt $(TOOLS) --editable .
	TEST_BUILD=source $(LOWEST)/bin/pytest -q $(TESTS)

# The service and each broker are killed ten times, where the ordinary tests kill each once.
test-kills: $(INSTALLED)/tools
	CHRONICLE_TEST_SCALE=10 $(PYTEST_INSTALLED) tests/service/test_connectors.py -k kills

# Needs Java 17 or later.
test-spark: $(INSTALLED)/tools
	$(INSTALL) --python $(INSTALLED) --requirements pyproject.toml --extra spark
	$(PYTEST_INSTALLED) tests/spark/on_java/*.py

format: $(DEV)/tools
	$(DEV)/bin/ruff check --fix-only
	$(DEV)/bin/ruff format

# After a change to the dependencies. Other pins stay, unless ARGS=--upgrade.
lock: | $(UV)
	$(UV) pip compile --quiet pyproject.toml --all-extras --group dev --group bench \
		--universal --python-version 3.15 --custom-compile-command "make lock" --output-file $(LOCK) $(ARGS)

# ARGS=--help lists the sections and options.
bench: $(INSTALLED)/package
	$(INSTALL) --compile-bytecode --python $(INSTALLED) --requirements pyproject.toml --extra connectors --extra sigma --group bench
	$(INSTALLED)/bin/python -m benchmarks $(ARGS)

bench-spark: $(INSTALLED)/package
	$(INSTALL) --python $(INSTALLED) --requirements pyproject.toml --extra spark
	$(INSTALLED)/bin/python -m benchmarks.spark $(ARGS)

clean:
	rm -rf $(DEV) build *.egg-info

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Python 3.15 or later is needed: set PYTHON=")'
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install --quiet --disable-pip-version-check $$(grep '^uv==' $(LOCK))

$(DEV)/tools: pyproject.toml $(LOCK) | $(UV)
	$(INSTALL) --python $(DEV) $(TOOLS) --editable .
	@touch $@

# The wheel is built from the source archive, so a file that the archive lacks fails the tests.
$(INSTALLED)/package: $(SOURCES) pyproject.toml setup.py MANIFEST.in $(LOCK) | $(UV)
	@echo "Compiling the engine, which takes a few minutes."
	$(UV) build --quiet --clear --python $(DEV) --build-constraints $(LOCK) --out-dir build/dist
	$(UV) venv --quiet --allow-existing --python $(DEV) $(INSTALLED)
	$(INSTALL) --compile-bytecode --python $(INSTALLED) --reinstall-package chronicle-recognition build/dist/*.whl
	@$(INSTALLED)/bin/chronicle --version
	@touch $@

$(INSTALLED)/tools: $(INSTALLED)/package
	$(INSTALL) --python $(INSTALLED) $(TOOLS)
	@touch $@
