import pytest
from crowdd_llm_worker.prompts import Template, label_in

from crowdd import InputError

LABELS = ("spam", "not spam", "C", "C++", "5", ".5", "-5", "US", "us")


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("spam", "spam"),
        (' "Not  Spam."\n', "not spam"),
        ("**Label:** spam", "spam"),
        ("The answer is: not spam", "not spam"),
        ('```json\n{"label": "spam"}\n```', "spam"),
        ("<think>not spam?\nNo.</think>\n\nSPAM", "spam"),
        ("spam\n\nIt offers a prize.", "spam"),
        ("c++.", "C++"),
        ("5.", "5"),
        (".5.", ".5"),
        ("Label: -5", "-5"),
        ("us", "us"),
        ("Us", None),
        ("", None),
        ("This is hardly spam", None),
        ("spam or not spam", None),
        ("spam\nnot spam", None),
        ("<think>spam", None),
    ],
)
def test_a_reply_counts_only_if_it_is_one_label(reply, label):
    assert label_in(reply, LABELS) == label


def test_a_tasks_text_stays_text_and_a_missing_part_gives_no_prompt():
    template = Template('{text} / {data.topic}: {"label": ...} of {labels}')
    values = {"text": r"{labels} \1", "labels": "a, b"}
    assert template.filled(values) is None
    assert (
        template.filled(values | {"data.topic": "x"}) == r'{labels} \1 / x: {"label": ...} of a, b'
    )


@pytest.mark.parametrize(("text", "cause"), [("{txet}", "{txet}"), ("{labels}", "every task")])
def test_a_prompt_that_cannot_work_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Template(text)
