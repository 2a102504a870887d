import zlib

import msgpack
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from crowdd.engine.project import Project
from crowdd.store import snapshots
from crowdd.store.migrations import FORMAT
from crowdd.store.snapshots import DamagedError
from tests.projects import REGISTRY, project_by_lead, ready, votes


def small_state():
    project = project_by_lead(tasks="tu")
    project.send([*votes("t", a="cat", b="cat"), *ready("a")], now=0)
    return project.engine.dump()


BLOB = snapshots.encode(small_state())
BODY = snapshots._split(BLOB)[1].tobytes()


@pytest.mark.parametrize(
    "array",
    [np.eye(3)[:, ::2], np.zeros((0, 4), np.int16), np.array(True), np.arange(3, dtype=">u4")],
)
def test_arrays_come_back_as_they_were(array):
    decoded = snapshots.decode(snapshots.encode({"a": array}))[1]["a"]
    assert (decoded.dtype, decoded.shape, decoded.tolist()) == (
        array.dtype,
        array.shape,
        array.tolist(),
    )


@given(st.integers(0, len(BLOB) - 1), st.integers(1, 255), st.booleans())
def test_any_changed_byte_or_cut_is_noticed(place, flip, cut):
    damaged = BLOB[:place] + (b"" if cut else bytes([BLOB[place] ^ flip]) + BLOB[place + 1 :])
    with pytest.raises(DamagedError):
        snapshots.decode(damaged)


@given(st.integers(0, len(BODY) - 1), st.binary(min_size=1, max_size=4))
@example(BODY.index(b"<i4", BODY.index(b"answers\x86")) + 5, b"\xff\xff\xff\x7f")  # a huge task
def test_garbage_under_a_right_checksum_gives_a_project_or_a_clear_error(place, noise):
    body = BODY[:place] + noise + BODY[place + len(noise) :]
    blob = msgpack.packb(["crowdd", FORMAT, zlib.crc32(b"%d" % FORMAT + body)]) + body
    try:
        with snapshots.as_damage(), np.errstate(all="ignore"):
            project = Project.restore(snapshots.decode_project(blob), REGISTRY, "")
    except DamagedError as error:
        assert "cannot be decoded" in str(error)
    else:
        assert len(project.ledger.tasks.names) == 2
