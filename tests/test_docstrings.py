"""Every example in a docstring runs, and prints what it says."""

import doctest
import importlib

import numpy as np
import pytest

import online_mom as om
from tests.manual import FLAGS, ROOT

MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("online_mom/**/*.py"))
    if "_kernels" not in path.parts and ">>>" in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name, tmp_path, monkeypatch):
    module = importlib.import_module(name)
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(module, extraglobs={"om": om, "np": np}, optionflags=FLAGS)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("name", om.__all__)
def test_public_names_have_an_example(name):
    assert ">>>" in getattr(om, name).__doc__
