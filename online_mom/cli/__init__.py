"""The online-mom command."""

import atexit
import gc
import sys

from online_mom.extras import MissingExtra, require
from online_mom.settings import Process


def main() -> None:
    try:
        require("cli", "the command")
    except MissingExtra as error:
        sys.exit(f"Error: {error}")
    # Searching scipy's modules for cycles, as they load and again at exit, takes 0.3 s.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    Process.is_command = True
    from .commands import command

    command(prog_name="online-mom")
