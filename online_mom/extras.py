"""Saying how to install an optional dependency."""

from importlib.util import find_spec

_MODULES = {
    "cli": ("chardet", "click", "pyarrow", "python_calamine", "rich"),
    "mqtt": ("paho",),
    "plot": ("matplotlib",),
    "symbolic": ("sympy",),
}


class MissingExtra(ImportError):
    """An optional dependency is not installed."""


def require(extra: str, purpose: str) -> None:
    if missing := [module for module in _MODULES[extra] if not find_spec(module)]:
        raise MissingExtra(
            f"{purpose} needs {', '.join(missing)}: in a clone of online-mom, "
            f'run pip install ".[{extra}]"'
        )
