import ast
from collections import defaultdict
from pathlib import Path


def test_no_name_has_two_meanings():
    """The kernels are compiled into one namespace, where a clash would be silent."""
    meanings = defaultdict(set)
    for path in (Path(__file__).parents[1] / "online_mom/_kernels").glob("[!_]*.py"):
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
