"""The `watch` command and its own options."""

import math
from datetime import timedelta
from typing import Any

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
    interval_options,
    option,
    reading_options,
)

_KEEP = 1000  # intervals
_SHORTEST_MONTH = timedelta(days=28)


def _level(text: str) -> float:
    level = float(text)
    if not 0.5 <= level < 1:
        raise ValueError(f"{text!r} is not from 0.5 to below 1: 0.999 flags one event in 1,000")
    return level


@click.command(epilog=MODELS_HELP)
@column_options
@option("--window", type=count_or_span, metavar="N|SPAN", help="Only the last 1000, or 15min.")
@option("--half-life", type=count_or_span, metavar="N|SPAN", help="Let old events fade.")
@interval_options
@option("--keep", type=click.IntRange(1), metavar="N", help=f"Intervals to keep: {_KEEP}.")
@option("--alarm", type=_level, metavar="LEVEL", help="Report unusual events and drifts: 0.999.")
@option("--id", metavar="COL", help="Count a repeated event once.")
@option("--checkpoint", metavar="STATE", help="Keep the state here, and resume from it.")
@option("--checkpoint-every", type=seconds, default="5s", metavar="SPAN", show_default=True)
@option("--refresh", type=seconds, default="1s", metavar="SPAN", show_default=True)
@option("--json", "as_json", is_flag=True, help="Print JSON lines on a terminal too.")
@option("--mqtt", metavar="HOST:PORT", help="Read from this broker. mqtts://HOST uses TLS.")
@option("--topic", "topics", multiple=True, help="Subscribe to this. See also --by topic.")
@option("--ca-file", metavar="FILE", help="Use TLS, and trust these certificates.")
@option("--cert-file", metavar="FILE", help="Use TLS, and show this client certificate.")
@option("--key-file", metavar="FILE", help="Its key, if that is in a file of its own.")
@option("--client-id", metavar="ID", help="The name by which the broker knows this client.")
@convention_options
def watch(
    model: Model,
    independent: bool,
    window: int | timedelta | None,
    half_life: int | timedelta | None,
    every: timedelta | str | None,
    tz: str | None,
    keep: int | None,
    alarm: float | None,
    checkpoint: str | None,
    checkpoint_every: float,
    refresh: float,
    as_json: bool,
    mqtt: str | None,
    ca_file: str | None,
    cert_file: str | None,
    key_file: str | None,
    client_id: str | None,
    **rest: Any,
) -> None:
    """Follow JSON Lines, CSV or numbers on standard input, or messages of an MQTT broker."""
    from .feed import Feed
    from .pipe import Pipe
    from .screen import display_for
    from .watcher import Settings, Watcher

    model.check_columns(rest["x"], rest["y"])
    if window is not None and half_life is not None:
        raise click.UsageError("give --window or --half-life, not both")
    if every and (window is not None or half_life is not None):
        raise click.UsageError(
            "--every fits each interval apart: it takes no --window or --half-life"
        )
    if (tz or keep) and not every:
        raise click.UsageError("--tz and --keep need --every")
    if rest.get("readings") and isinstance(half_life or window, int):
        raise click.UsageError(f"with --{rest['readings']}, give a span such as 15min, not a count")
    if rest["time"] and isinstance(half_life, int):
        raise click.UsageError("with --time, give --half-life as a span, such as 15min")
    if bool(mqtt) != bool(rest["topics"]):
        raise click.UsageError("--mqtt and --topic go together")
    if (ca_file or cert_file or client_id) and not mqtt:
        raise click.UsageError("--ca-file, --cert-file and --client-id need --mqtt")
    if key_file and not cert_file:
        raise click.UsageError("--key-file needs --cert-file")
    options = reading_options(rest)
    with from_options():
        job = checked(Job(**rest))
        template = model.template(job.x).clone({"independent": independent})
        if every:
            template = om.Tumbling(template, every, keep=keep or _KEEP, tz=tz or options.source_tz)
        empty = job.grouped(_moving(template, window, half_life))
    feed: Feed
    if mqtt:
        require("mqtt", "--mqtt")
        from .broker import Broker
        from .mqtt import Subscription

        broker = Broker.parse(mqtt, ca_file, cert_file, key_file)
        feed = Subscription(broker, job.topics, bool(checkpoint), client_id)
    else:
        feed = Pipe(options.encoding or "utf-8")
    settings = Settings(checkpoint, checkpoint_every, refresh, alarm, _half_kept(every, keep))
    Watcher(job, options, feed, display_for(job, as_json), settings).follow(empty)


def _half_kept(every: timedelta | str | None, keep: int | None) -> float:
    """Seconds that cover at most half of the intervals that are kept."""
    period = _SHORTEST_MONTH if isinstance(every, str) else every
    return period.total_seconds() * ((keep or _KEEP) - 1) / 2 if period else math.inf


def _moving(
    template: Any, window: int | timedelta | None, half_life: int | timedelta | None
) -> Any:
    if isinstance(window, timedelta):
        return om.Rolling(template, period=window)
    if window is not None:
        return om.Rolling(template, size=window)
    return template if half_life is None else om.Decayed(template, half_life)
