"""What the reader of a fit must be told."""

from collections.abc import Iterator

from online_mom.accumulators.summaries import Summary


def on_size(summary: Summary) -> Iterator[str]:
    if summary.n_eff < 30:
        yield f"too few events ({summary.n_eff:.3g}) to trust the intervals"


def on_variance(summary: Summary, implied: float) -> Iterator[str]:
    yield from ()
