import json

from tests.surface import PINNED, promises


def test_the_public_surface_is_the_pinned_one():
    pinned, present = set(json.loads(PINNED.read_text())), set(promises())
    assert sorted(pinned - present) == [], "programs rely on these"
    assert sorted(present - pinned) == [], "to promise these, run: python -m tests.surface"
