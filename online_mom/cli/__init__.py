"""The online-mom command."""

import sys

from online_mom.extras import MissingExtra, require


def main() -> None:
    try:
        require("cli", "the command")
    except MissingExtra as error:
        sys.exit(f"Error: {error}")
    from .commands import command

    command(prog_name="online-mom")
