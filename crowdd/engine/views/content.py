"""The content of tasks: as it is stored, and in counts."""

from collections.abc import Iterable

from msgspec import Struct

from crowdd.engine.belief.models.content_model import can_read_text
from crowdd.engine.ledger.ledger import Ledger
from crowdd.extras import install_command


class StoredContent(Struct, frozen=True):
    """A task's content. The features were rounded to 32 bits."""

    text: str | None
    features: list[float] | None


class ContentSummary(Struct, frozen=True):
    """How many tasks have text and features, and how many fields were refused.

    text_is_unread: whoever serves the project lacks the extra that learns from text.
    """

    texts: int
    features: int
    width: int
    bytes: int
    refused: int
    last_refusal: str | None
    text_is_unread: bool


def content_of(ledger: Ledger, names: Iterable[str]) -> dict[str, StoredContent]:
    index = ledger.tasks.index
    known = [name for name in names if name in index]
    return {name: StoredContent(*ledger.content.of_task(index[name])) for name in known}


def summarise_content(ledger: Ledger) -> ContentSummary | None:
    content = ledger.content
    if not content.log.bytes and not content.refused:
        return None
    would_learn = ledger.settings.learn_from_content and ledger.kind.takes_predictions
    return ContentSummary(
        texts=content.with_text,
        features=content.with_features,
        width=content.log.width,
        bytes=content.log.bytes,
        refused=content.refused,
        last_refusal=content.last_refusal or None,
        text_is_unread=bool(content.with_text) and would_learn and not can_read_text(),
    )


def content_warnings(summary: ContentSummary | None) -> list[str]:
    warnings = []
    if summary and summary.refused:
        warnings.append(
            f"the text or features of {summary.refused:,} task.add events were refused, and the "
            f"tasks themselves added; the last was {summary.last_refusal}"
        )
    if summary and summary.text_is_unread:
        warnings.append(
            "the tasks' text is kept but not learned from, which needs scikit-learn; install it "
            f"where the daemon runs, and restart that: {install_command('text')}"
        )
    return warnings
