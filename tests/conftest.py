"""Loading this puts the checkout last on the path: `tests` and `benchmarks` import, and an installed
`chronicle` still wins over its source."""

import gc

import chronicle


def pytest_report_header():
    return f"chronicle: {chronicle.__file__}"


def pytest_collection_finish():
    """By now all libraries are loaded, and looking for garbage among them would take much of the time."""
    gc.freeze()
    gc.set_threshold(100_000)
