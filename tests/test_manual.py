"""The manual's Python and its commands run, print what it says, and draw its pictures."""

import pytest
from matplotlib import pyplot

import online_mom as om
from tests.manual import PAGES, ROOT, follow, pictures
from tests.scripts import run_example


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page(page, tmp_path):
    wrong = follow(page, tmp_path)
    pyplot.close("all")
    assert not wrong, "\n".join(wrong)
    assert [each.name for each in pictures(page) if not (tmp_path / each.name).exists()] == []


@pytest.mark.parametrize(
    "block",
    [
        "python\n>>> 1 + 1\n3",
        "python\nprint(2)",
        "console\n$ echo 2\n3",
        "console\n$ false | cat",
        "console\necho 2",
    ],
)
def test_a_wrong_page_is_noticed(block, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```{block}\n```\n")
    assert len(follow(page, tmp_path)) == 1


def test_the_example_of_shards():
    found = run_example("shards.py")
    low, high = om.merge(found["centers"]).estimate().conf_int(0.99)["shape"]
    assert low < 1.4 < high
    low, high = om.merge(map(om.loads, found["saved"])).estimate().conf_int(0.99)["temp_f"]
    assert low < -290 < high
