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
    from .basis import *  # noqa: F403
    from .clock import *  # noqa: F403
    from .coder import *  # noqa: F403
    from .components import *  # noqa: F403
    from .decay import *  # noqa: F403
    from .events import *  # noqa: F403
    from .fits import *  # noqa: F403
    from .groups import *  # noqa: F403
    from .intervals import *  # noqa: F403
    from .keys import *  # noqa: F403
    from .layout import *  # noqa: F403
    from .linear import *  # noqa: F403
    from .named import *  # noqa: F403
    from .numbers import *  # noqa: F403
    from .pairs import *  # noqa: F403
    from .quick_traces import *  # noqa: F403
    from .ranks import *  # noqa: F403
    from .readings import *  # noqa: F403
    from .records import *  # noqa: F403
    from .scoped import *  # noqa: F403
    from .scopes import *  # noqa: F403
    from .solve import *  # noqa: F403
    from .states import *  # noqa: F403
    from .statistics import *  # noqa: F403
    from .streams import *  # noqa: F403
    from .sums import *  # noqa: F403
    from .threads import *  # noqa: F403
    from .traces import *  # noqa: F403
    from .windows import *  # noqa: F403
else:
    globals().update({name: value for name, value in vars(compiled).items() if name[0] != "_"})
