"""The method of moments on streams.

An accumulator holds running sums. An estimator reads one on demand. A scope holds many of either,
by time or by key. All of them take events one at a time or in batches, merge, and can be saved.
"""

import lazy_loader

from online_mom import _kernels  # noqa: F401 (an unbuilt checkout should fail here, and say why)

# The public names are listed once, in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
