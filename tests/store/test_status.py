import pytest

from crowdd import events as e
from tests.store.test_log import Copy

TASKS = [f"t{number}" for number in range(200)]


@pytest.mark.parametrize(
    "evidence",
    [
        [e.Prediction(task, "resnet", label="cat") for task in TASKS],
        [e.Answer(task, f"w{number % 5}", "cat") for number, task in enumerate(TASKS)],
    ],
    ids=["predictions", "answers"],
)
def test_an_order_with_no_crowd_says_how_to_go_on(redis_server, client, evidence):
    client.create("pets", {"labels": ["cat", "dog"], "target_accuracy": 0.9})
    copy = Copy(redis_server.url)

    def warns():
        for _ in range(4):
            copy.step()
        return "answer_budget=0" in " ".join(client.status("pets").warnings)

    assert not warns()
    client.send("pets", evidence)
    assert warns()
    client.configure("pets", {"answer_budget": 0})
    assert not warns()
    assert client.status("pets").verifications_requested
