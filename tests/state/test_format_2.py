"""What release 0.2.0 wrote, which every later release must open. Never write that archive again.

Its events.json has the simulated events that each state was fed.
"""

import json
import pickle
import zipfile
from pathlib import Path

import pytest

import online_mom as om
from online_mom.checks import expect_alike
from tests.state.examples import examples

with zipfile.ZipFile(Path(__file__).with_name("format_2.zip")) as archive:
    FILES = {name: archive.read(name) for name in archive.namelist()}
EVENTS = json.loads(FILES["events.json"])
TEMPLATES = {name: template for name, (template, _) in examples().items()} | {
    "TimeWeighted": om.TimeWeighted(om.Moments()),
    "Rate": om.Grouped(om.Rate(om.Tumbling(om.Moments(), 50))),
    "MomentDrift": om.MomentDrift(),
    "Stat": om.Stat(om.Gamma(), "shape"),
}


@pytest.mark.parametrize("name", EVENTS)
def test_it_opens_whole(name):
    columns, named = EVENTS[name]
    if name == "Rate":  # its writer passed over a missing reading, as over a repeated time
        named["t"][80] = named["t"][78]
    fresh = TEMPLATES[name].clone()
    fresh.update_many(*columns, **named)
    saved = om.loads(FILES[f"{name}.mom"], like=TEMPLATES[name])
    assert saved.n > 0
    expect_alike(saved, fresh)
    assert om.dumps(pickle.loads(FILES[f"{name}.pickle"])) == om.dumps(saved)
