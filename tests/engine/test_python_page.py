import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
OF_DICTS, OF_A_FRAME = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def test_the_example_runs_and_its_assertions_hold():
    done = subprocess.run([sys.executable, "-c", OF_DICTS], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_example_of_a_data_frame_warns_of_its_bad_row():
    with pytest.warns(UserWarning, match="1 bad row"):
        exec(OF_A_FRAME, {})
