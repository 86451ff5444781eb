"""Running an example as a user does."""

import runpy
import sys
from pathlib import Path
from unittest.mock import patch


def run_example(name, *arguments):
    """The script's variables once it has run."""
    script = str(Path(__file__).parents[1] / "examples" / name)
    with patch.object(sys, "argv", [script, *map(str, arguments)]):
        return runpy.run_path(script, run_name="__main__")
