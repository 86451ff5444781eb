"""Every example in a docstring or in the manual runs, and prints what it says."""

import doctest
import importlib
import re
from pathlib import Path

import numpy as np
import pytest

import online_mom as om
from tests.scripts import run_example

ROOT = Path(__file__).parents[1]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("online_mom/**/*.py"))
    if "_kernels" not in path.parts and ">>>" in path.read_text(encoding="utf-8")
]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name, tmp_path, monkeypatch):
    module = importlib.import_module(name)
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(module, extraglobs={"om": om, "np": np}, optionflags=FLAGS)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("name", om.__all__)
def test_public_names_have_an_example(name):
    assert ">>>" in getattr(om, name).__doc__


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    blocks = [block.partition("```")[0] for block in text.split("```python\n")[1:]]
    assert all(block.startswith(">>>") for block in blocks), "write Python blocks as doctests"
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, page.name, str(page), 0)
    assert not doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed


def test_the_reference_has_every_public_name():
    listed = re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text(encoding="utf-8"))
    assert not set(om.__all__) - set(listed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_example_of_shards():
    found = run_example("shards.py")
    low, high = om.merge(found["centers"]).estimate().conf_int(0.99)["shape"]
    assert low < 1.4 < high
    low, high = om.merge(map(om.loads, found["saved"])).estimate().conf_int(0.99)["temp_f"]
    assert low < -290 < high
