import ast
import math
import re
from collections import Counter, defaultdict
from pathlib import Path

import mpmath
from hypothesis import given
from hypothesis import strategies as st

import online_mom as om

PACKAGE = Path(__file__).parents[1] / "online_mom"


def test_no_name_has_two_meanings():
    """The kernels are compiled into one namespace, where a clash would be silent."""
    meanings = defaultdict(set)
    for path in PACKAGE.glob("_kernels/*/[!_]*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    meanings[alias.asname or alias.name].add(getattr(node, "module", None))
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                meanings[node.name].add(path.name)
            elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                meanings[node.targets[0].id].add(path.name)
    assert "add_value" in meanings
    assert {name: places for name, places in meanings.items() if len(places) > 1} == {}


def test_no_two_files_share_a_name():
    names = Counter(path.name for path in PACKAGE.rglob("[!_]*.py"))
    assert [name for name, count in names.items() if count > 1] == []


def test_only_a_state_knows_its_own_type():
    """Everything else goes by the protocol, so that a new kind of state is one file."""
    sources = {path: path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")}
    homes = {
        name: path
        for path in PACKAGE.glob("_kernels/states/*.py")
        for name in re.findall(r"^class (\w+)\(\w+\)", sources[path], re.MULTILINE)
    }
    assert {"Sums", "NamedSums", "Window"} < homes.keys()
    for name, home in homes.items():
        asking = re.compile(
            rf"cast\({name},|isinstance\(.*\b{name}\b|type\(.*\) is (not )?{name}\b"
        )
        askers = [path for path, text in sources.items() if path != home and asking.search(text)]
        assert [path.name for path in askers if "states" not in path.parts] == [], name


@given(st.floats(5e-324, 1e45))
def test_the_logarithm_is_right_to_a_rounding(x):
    fit = om.BestFit()
    fit.update(x)
    found = om.Moments._on(fit._state["log"]).mean
    with mpmath.workdps(40):
        assert abs(found - mpmath.log(x)) <= math.ulp(found)


@given(st.floats(0, 800))
def test_the_exponential_is_right_to_two_roundings(x):
    unit = om.Exponential()
    unit.update(1)
    with mpmath.workdps(40):
        assert abs(unit.cdf(x) + mpmath.expm1(-x)) <= 2 * math.ulp(unit.cdf(x))
