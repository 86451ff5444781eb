"""The `watch` command and its own options."""

from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click

import online_mom as om
from online_mom.extras import require

from ..arguments import Model, count_or_span, seconds
from ..job import Job
from ..options import (
    MODELS_HELP,
    checked,
    column_options,
    convention_options,
    from_options,
    option,
    reading_options,
)

if TYPE_CHECKING:
    pass


@click.command(epilog=MODELS_HELP)
@column_options
@option("--window", type=count_or_span, metavar="N|SPAN", help="Only the last 1000, or 15min.")
@option("--half-life", type=count_or_span, metavar="N|SPAN", help="Let old events fade.")
@option("--id", metavar="COL", help="Count events with the same id once.")
@option("--checkpoint", metavar="STATE", help="Keep the state here, and resume from it.")
@option("--checkpoint-every", type=seconds, default="5s", metavar="SPAN", show_default=True)
@option("--refresh", type=seconds, default="1s", metavar="SPAN", show_default=True)
@option("--json", "as_json", is_flag=True, help="Print JSON lines on a terminal too.")
@option("--mqtt", metavar="HOST:PORT", help="Read from this broker. mqtts://HOST uses TLS.")
@option("--topic", "topics", multiple=True, help="Subscribe to this. See also --by topic.")
@option("--ca-file", metavar="FILE", help="Use TLS, and trust these certificates.")
@convention_options
def watch(
    model: Model,
    independent: bool,
    window: int | timedelta | None,
    half_life: int | timedelta | None,
    checkpoint: str | None,
    checkpoint_every: float,
    refresh: float,
    as_json: bool,
    mqtt: str | None,
    ca_file: str | None,
    **rest: Any,
) -> None:
    """Follow JSON Lines or CSV on standard input, or JSON from an MQTT broker."""
    from .feed import Feed
    from .pipe import Pipe
    from .screen import display_for
    from .watcher import Watcher

    model.check_columns(rest["x"], rest["y"])
    if window is not None and half_life is not None:
        raise click.UsageError("give --window or --half-life, not both")
    if rest["time"] and isinstance(half_life, int):
        raise click.UsageError("with --time, give --half-life as a span, such as 15min")
    if bool(mqtt) != bool(rest["topics"]) or (ca_file and not mqtt):
        raise click.UsageError("--mqtt and --topic go together, and --ca-file needs both")
    options = reading_options(rest)
    with from_options():
        job = checked(Job(**rest))
        template = _moving(
            model.template(job.x).clone({"independent": independent}), window, half_life
        )
    feed: Feed
    if mqtt:
        require("mqtt", "--mqtt")
        from .broker import Broker
        from .mqtt import Subscription

        feed = Subscription(Broker.parse(mqtt, ca_file), job.topics, lasting=bool(checkpoint))
    else:
        feed = Pipe(options.encoding or "utf-8")
    watcher = Watcher(job, job.grouped(template), options, display_for(job, as_json), checkpoint)
    watcher.follow(feed, checkpoint_every, refresh)


def _moving(
    template: Any, window: int | timedelta | None, half_life: int | timedelta | None
) -> Any:
    if isinstance(window, timedelta):
        return om.Rolling(template, period=window)
    if window is not None:
        return om.Rolling(template, size=window)
    return template if half_life is None else om.Decayed(template, half_life)
