"""When and from which tasks crowdd learns its own model."""

import zlib
from dataclasses import replace
from functools import cache
from importlib.util import find_spec

import numpy as np

from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.predictions import OWN_MODEL
from crowdd.plugin import Evidence, FloatArray


@cache
def can_read_text() -> bool:
    """Without the extra, text is kept and not learned from, since a platform may send it anyway."""
    return find_spec("sklearn") is not None


def learns_from_content(ledger: Ledger) -> bool:
    content = ledger.content
    is_usable = content.with_features or (content.with_text and can_read_text())
    return bool(is_usable and ledger.settings.learn_from_content and ledger.kind.takes_predictions)


def learn(ledger: Ledger, evidence: Evidence, targets: FloatArray) -> dict[str, FloatArray]:
    """By the model's name, (tasks, labels) with NaN where there is no prediction.

    targets is what people's answers and checks alone say. No task's row of it teaches that task.
    """
    if not learns_from_content(ledger):
        return {}
    from crowdd.learning import model  # It imports much of scipy.

    content = evidence.content
    if not can_read_text():
        content = replace(content, has_text=np.zeros_like(content.has_text))
    is_verified = evidence.verified >= 0
    teachers = np.flatnonzero(is_verified | (evidence.answers_per_task > 0))
    # Verified tasks come first. The rest are shuffled by name, so their arrival cannot matter.
    names = ledger.tasks.names
    shuffled = np.array([zlib.crc32(names[task].encode()) for task in teachers.tolist()])
    teachers = teachers[np.lexsort((shuffled, ~is_verified[teachers]))]
    rows = model.predict(content, teachers, targets, ledger.settings.embedding_model)
    return {} if rows is None else {OWN_MODEL: rows}
