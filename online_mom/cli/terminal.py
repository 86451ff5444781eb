"""Messages for whoever runs the command."""

import click

from online_mom.display import printable


def warn(message: object) -> None:
    click.echo(printable(message), err=True)
