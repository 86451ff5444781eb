"""Damaged state with a valid checksum is refused, or loads as something that is safe to use.

Set ONLINE_MOM_FUZZ to the number of mutations of each example for a longer run.
"""

import os
import random
import warnings
from contextlib import suppress

import pytest

import online_mom as om
from online_mom.persistence.envelope import decode, encode
from tests.state.examples import examples
from tests.state.test_saving import sealed

EXAMPLES = examples()
ROUNDS = int(os.getenv("ONLINE_MOM_FUZZ", "60"))
ODD = [
    None,
    True,
    -1,
    0,
    3,
    17,
    2**31,
    2**63 - 1,
    -(2**63),
    2**70,
    0.5,
    1e308,
    float("nan"),
    "",
    "a",
    b"",
    b"\xff" * 32,
    (),
    ((),),
    {},
]


def scrambled(data, rng):
    i = rng.randrange(len(data))
    return data[:i] + rng.randbytes(1) + data[i + rng.choice([1, 1, 1, 1, 0, 9]) :]


def mutated(value, rng):
    if isinstance(value, dict) and value and rng.random() < 0.9:
        key = rng.choice(list(value))
        return value | {key: mutated(value[key], rng)}
    if isinstance(value, tuple) and value and rng.random() < 0.95:
        i = rng.randrange(len(value))
        middle = rng.choices([(mutated(value[i], rng),), (), (value[i],) * 2], [8, 1, 1])[0]
        return value[:i] + middle + value[i + 1 :]
    if isinstance(value, bytes) and value and rng.random() < 0.9:
        return scrambled(value, rng)
    return rng.choice(ODD)


@pytest.mark.parametrize("name", EXAMPLES)
def test_mutations(name):
    template, events = EXAMPLES[name]
    saved = om.dumps(events.by_batch(template.clone(), slice(0, None, 8)))
    like = template if "custom" in str(template._description()) else None
    rng, refused = random.Random(name), 0
    for turn in range(ROUNDS):
        data = (
            encode(mutated(decode(saved)[1], rng))
            if turn % 4
            else sealed(scrambled(saved[5:-4], rng), 2)
        )
        try:
            loaded = om.loads(data, like)
        except (om.InvalidState, om.IncompatibleState):
            refused += 1
            continue
        with warnings.catch_warnings(action="ignore"):
            repr(loaded)
            with suppress(om.Error):
                events.by_event(loaded + loaded.clone(), slice(-3, None))
                repr(loaded + loaded)
        assert om.dumps(loaded)
    assert refused


@pytest.mark.parametrize("key", ["a", 10**12])
def test_a_temperature_bin_that_cannot_be(key):
    template, events = EXAMPLES["ChangePoint"]
    description, data = decode(om.dumps(events.by_batch(template.clone())))[1]
    with pytest.raises(om.InvalidState, match="bins"):
        om.loads(encode([description, data | {"keys": (key, *data["keys"][1:])}]))
