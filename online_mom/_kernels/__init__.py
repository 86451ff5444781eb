"""Compiled arithmetic and per-event paths.

The files here are never imported as Python. setup.py compiles them as one module for each
instruction set, and this loads the widest that the processor has.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

from numpy._core._multiarray_umath import __cpu_features__

_NEEDS = {
    "avx512": ("AVX512F", "AVX512DQ", "AVX512VL", "AVX512BW", "AVX512CD", "FMA3"),
    "avx2": ("AVX2", "FMA3"),
    "baseline": (),
}


def _load() -> ModuleType:
    for target in os.getenv("ONLINE_MOM_TARGETS", " ".join(_NEEDS)).split():
        name = f"{__name__}._{target}"
        if all(__cpu_features__.get(feature) for feature in _NEEDS[target]) and find_spec(name):
            return import_module(name)
    raise ImportError(
        "online_mom's kernels are not built for this Python. In the checkout, run "
        "`pip install -e .`, which needs a C compiler."
    )


compiled = _load()

if TYPE_CHECKING:
    from .arithmetic.elementary import *
    from .arithmetic.lanes import *
    from .arithmetic.memory import *
    from .arithmetic.threads import *
    from .arithmetic.wide import *
    from .arithmetic.words import *
    from .blocks.block_bytes import *
    from .blocks.chunk_placing import *
    from .blocks.edges import *
    from .blocks.joining import *
    from .blocks.placing import *
    from .blocks.storage import *
    from .input.clock import *
    from .input.coder import *
    from .input.columns import *
    from .input.counting import *
    from .input.decimals import *
    from .input.event_bytes import *
    from .input.events import *
    from .input.fields import *
    from .input.nulls import *
    from .input.partition import *
    from .input.places import *
    from .input.plain_keys import *
    from .input.saved_values import *
    from .input.scalars import *
    from .input.scope_arguments import *
    from .input.transforms import *
    from .local.brackets import *
    from .local.entropy import *
    from .local.grains import *
    from .local.histograms import *
    from .local.piles import *
    from .local.profiles import *
    from .per_event.detectors import *
    from .per_event.empirical import *
    from .per_event.enclosing import *
    from .per_event.fitted import *
    from .per_event.forecasters import *
    from .per_event.hinges import *
    from .per_event.positional import *
    from .per_event.quick_traces import *
    from .per_event.records import *
    from .per_event.regressors import *
    from .per_event.scorers import *
    from .per_event.statistics import *
    from .per_event.streams import *
    from .per_event.traces import *
    from .per_event.wrappers import *
    from .sensors.followers import *
    from .sensors.registers import *
    from .sensors.stretches import *
    from .solvers.cosines import *
    from .solvers.formulas import *
    from .solvers.least_squares import *
    from .solvers.sandwich import *
    from .solvers.student import *
    from .solvers.triangles import *
    from .states.absence import *
    from .states.binned import *
    from .states.clustering import *
    from .states.composite import *
    from .states.decay import *
    from .states.given_sums import *
    from .states.groups import *
    from .states.lags import *
    from .states.local_sums import *
    from .states.locking import *
    from .states.lone_member import *
    from .states.members import *
    from .states.named import *
    from .states.periods import *
    from .states.predictor import *
    from .states.protocol import *
    from .states.ranks import *
    from .states.rearranging import *
    from .states.schedule import *
    from .states.scoped import *
    from .states.shelf import *
    from .states.sums import *
    from .states.sums_feeding import *
    from .states.sums_saving import *
    from .states.tails import *
    from .states.timeline import *
    from .states.waves import *
    from .states.window import *
    from .sums.batches import *
    from .sums.layout import *
    from .sums.powers import *
    from .sums.products import *
    from .sums.readings import *
    from .sums.revert import *
    from .sums.row import *
    from .sums.row_bytes import *
else:
    globals().update({name: value for name, value in vars(compiled).items() if name[0] != "_"})
