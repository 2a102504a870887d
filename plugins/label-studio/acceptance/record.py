"""Record the replies that the quick tests run on. From the repository's root:

.venv/bin/python -m plugins.label-studio.acceptance.record .venv-label-studio/bin/label-studio
"""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from crowdd_label_studio.api import Api
from crowdd_label_studio.records import Task

from crowdd import CrowddError

from .server import Server, User, labeling_config, result_of

TARGET = Path(__file__).parents[1] / "tests" / "recorded.json"


def reply_to(request, url, project, token, number=-1):
    """One reply to the requests that the connector itself makes."""
    api, replies = Api(url, project, token), []
    api._http.event_hooks["response"].append(lambda reply: (reply.read(), replies.append(reply)))
    with suppress(CrowddError):
        request(api)
    reply = replies[number]
    is_json = "json" in reply.headers["content-type"]
    return {"status": reply.status_code, "json": reply.json() if is_json else None}


def record(url):
    owner, ann, bob = (User(url, name) for name in ("owner", "ann", "bob"))
    token = owner.call("POST", "token/")["token"]
    body = {"title": "pets", "label_config": labeling_config({"pet": ("cat", "dog")})}
    project = owner.call("POST", "projects/", body)["id"]
    stories = ["agreed", "edited", "skipped", "gold", "invalid", "repeated", "echoed", "corrected"]
    tasks = [{"text": story} for story in stories]
    ids = owner.call("POST", f"projects/{project}/import", tasks, return_task_ids="true")
    agreed, edited, skipped, gold, invalid, repeated, echoed, corrected = ids["task_ids"]
    to_dog = {"result": result_of({"pet": "dog"})}

    ann.answer(agreed, pet="cat")
    bob.answer(agreed, pet="cat")
    ann.call("PATCH", f"annotations/{ann.answer(edited, pet='cat')['id']}/", to_dog)
    ann.skip(skipped)
    ann.answer(gold, pet="cat")
    owner.answer(gold, ground_truth=True, pet="dog")
    ann.answer(invalid)
    bob.answer(invalid, pet="horse")
    ann.answer(repeated, pet="cat")
    ann.answer(repeated, pet="dog")
    consensus = {"task": echoed, "score": 0.5, "model_version": "crowdd", **to_dog}
    owner.call("POST", "predictions/", consensus)
    selection = {"selectedItems": {"all": False, "included": [echoed]}, "model_version": "crowdd"}
    owner.call("POST", "dm/actions", selection, id="predictions_to_annotations", project=project)
    owner.call("PATCH", f"annotations/{ann.answer(corrected, pet='cat')['id']}/", to_dog)

    legacy = owner.call("GET", "current-user/token")["token"]
    gone = [{"task": 999, "result": [], "score": 0.5, "model_version": "crowdd"}]

    def with_a_stale_access_token(api):
        api._authorization = "Bearer a.b.c"
        api.project()

    return {
        "project": reply_to(Api.project, url, project, token),
        "tasks": reply_to(lambda api: list(api.tasks(Task)), url, project, token),
        "users": reply_to(Api.users, url, project, token),
        "no project": reply_to(Api.project, url, 999, token),
        "no task": reply_to(lambda api: api.set_overlap(999, 1, False), url, project, token),
        "no task to predict": reply_to(
            lambda api: api.add_predictions(gone), url, project, token, 1
        ),
        "wrong path": reply_to(Api.project, f"{url}/elsewhere", project, token),
        "wrong personal token": reply_to(Api.project, url, project, "a.b.c"),
        "wrong legacy token": reply_to(Api.project, url, project, "0" * 40),
        "legacy tokens off": reply_to(Api.project, url, project, legacy),
        "stale access token": reply_to(with_a_stale_access_token, url, project, token, 0),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Server(sys.argv[1], folder) as server:
        TARGET.write_text(json.dumps(record(server.url), indent=1) + "\n")
