"""A stand-in for Label Studio, built from the replies of a real one (see acceptance/record.py)."""

import copy
import itertools
import json
import operator
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx

RECORDED = json.loads((Path(__file__).parent / "recorded.json").read_text())
RECORDED_TASKS = RECORDED["tasks"]["json"]["tasks"]
URL = "http://127.0.0.1:9"  # never connected to
PERSONAL_TOKEN, LEGACY_TOKEN = "head.personal-secret.signature", "legacy-secret"
OWNER = 1

_OPERATORS = {"greater": operator.gt, "in_list": lambda value, among: value in among}


def replay(name):
    status, body = RECORDED[name]["status"], RECORDED[name]["json"]
    return httpx.Response(status, json=body) if body else httpx.Response(status, html="<html>")


def regions(**choices):
    [region] = RECORDED_TASKS[0]["annotations"][0]["result"]
    return [{**region, "from_name": k, "value": {"choices": [v]}} for k, v in choices.items()]


class FakeLabelStudio:
    def __init__(self):
        self.project = dict(RECORDED["project"]["json"])
        self.tasks, self.tabs, self.requests = {}, [], []
        self.legacy_tokens, self.access_token = True, "access-0"
        self.intercept = lambda request: None  # may raise, or give a reply in place of ours
        self._numbers = itertools.count(100)

    @property
    def writes(self):
        return [r for r in self.requests if r.method != "GET" and "token" not in r.url.path]

    def now(self):
        moment = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=next(self._numbers))
        return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")

    def load_recording(self):
        self.tasks = {task["id"]: task for task in copy.deepcopy(RECORDED_TASKS)}

    def add_task(self):
        """As on SQLite, the id is one above the highest that is in use."""
        task = {**RECORDED_TASKS[0], "id": max(self.tasks, default=0) + 1, "created_at": self.now()}
        task |= {"annotations": [], "predictions": []}
        self.tasks[task["id"]] = task | {"overlap": self.project["maximum_annotations"]}
        self.touch(task["id"])
        return task["id"]

    def answer(self, task, user, ground_truth=False, was_cancelled=False, **choices):
        annotation = RECORDED_TASKS[0]["annotations"][0] | {
            "id": next(self._numbers),
            "completed_by": user,
            "updated_by": user,
            "updated_at": self.now(),
            "result": regions(**choices),
            "ground_truth": ground_truth,
            "was_cancelled": was_cancelled,
        }
        self.tasks[task]["annotations"].append(annotation)
        self.touch(task)
        return annotation

    def edit(self, task, annotation, **values):
        annotation.update(values, updated_at=self.now())
        self.touch(task)

    def delete(self, task, annotation):
        self.tasks[task]["annotations"].remove(annotation)
        self.touch(task)

    def touch(self, task_id):
        task = self.tasks[task_id]
        people = {each["completed_by"] for each in task["annotations"] if not each["was_cancelled"]}
        task.update(updated_at=self.now(), is_labeled=len(people) >= task["overlap"])

    def is_served(self, task_id):
        task = self.tasks[task_id]
        rows = [a for a in task["annotations"] if not (a["was_cancelled"] or a["ground_truth"])]
        return not task["is_labeled"] and len(rows) < task["overlap"]

    def handle(self, request):
        self.requests.append(request)
        return self.intercept(request) or self.respond(request)

    def respond(self, request):
        path, body = request.url.path, json.loads(request.content or "null")
        if not path.startswith("/api/"):
            return replay("wrong path")
        if path == "/api/token/refresh/":
            if body["refresh"] != PERSONAL_TOKEN:
                return replay("wrong personal token")
            return httpx.Response(200, json={"access": self.access_token})
        scheme, _, token = request.headers["Authorization"].partition(" ")
        if scheme == "Bearer" and token != self.access_token:
            return replay("stale access token")
        if scheme == "Token" and token != LEGACY_TOKEN:
            return replay("wrong legacy token")
        if scheme == "Token" and not self.legacy_tokens:
            return replay("legacy tokens off")
        number = int((re.findall(r"\d+", path) or [0])[0])
        route = f"{request.method} {re.sub(r'[0-9]+', 'N', path.removeprefix('/api/'))}"
        reply = self._route(route, number, body, request.url.params)
        return reply if isinstance(reply, httpx.Response) else httpx.Response(200, json=reply)

    def _route(self, route, number, body, query):
        if "projects/" in route and number != self.project["id"]:
            return replay("no project")
        match route:
            case "GET projects/N/":
                return self.project
            case "GET users/":
                return replay("users")
            case "GET tasks/":
                page = self._page(json.loads(query["query"]), int(query["page_size"]))
                if "data" not in query["include"].split(","):
                    page["tasks"] = [task | {"data": None} for task in page["tasks"]]
                return page
            case "GET dm/views/":
                return self.tabs
            case "POST dm/views/":
                self.tabs.append({"id": next(self._numbers), **body})
            case "DELETE dm/views/N/":
                self.tabs = [tab for tab in self.tabs if tab["id"] != number]
            case "PATCH projects/N/":
                self._change_project(body)
            case "PATCH tasks/N/":
                if number not in self.tasks:
                    return replay("no task")
                assert set(body) == {"overlap", "is_labeled"}
                self.tasks[number].update(body, updated_at=self.now())
            case "POST projects/N/import/predictions":
                if any(each["task"] not in self.tasks for each in body):
                    return replay("no task to predict")
                for each in body:  # this moves no timestamp
                    self.tasks[each["task"]]["predictions"].append(
                        {"id": next(self._numbers), **each}
                    )
            case "PATCH predictions/N/":
                [held] = [p for p in self.tasks[body["task"]]["predictions"] if p["id"] == number]
                held.update(body)
                self.tasks[body["task"]]["updated_at"] = self.now()
            case "DELETE predictions/N/":
                self._delete_predictions("id", number)
            case "DELETE projects/N/model-versions/":
                self._delete_predictions("model_version", body["model_version"])
            case _:
                raise AssertionError(f"the connector must not {route}")
        return {}

    def _page(self, query, size):
        tasks = sorted(self.tasks.values(), key=lambda task: task["id"])
        for each in query["filters"]["items"]:
            column, holds = each["filter"].split(":")[-1], _OPERATORS[each["operator"]]
            tasks = [task for task in tasks if holds(task[column], each["value"])]
        if query["ordering"] == ["tasks:-updated_at"]:
            tasks.sort(key=lambda task: task["updated_at"], reverse=True)
        return {"total": len(tasks), "tasks": tasks[:size]}

    def _change_project(self, values):
        overlap = values.get("maximum_annotations")
        if overlap not in (None, self.project["maximum_annotations"]):
            cohort = [task for task in self.tasks.values() if task["overlap"] > 1 < overlap]
            for task in cohort or self.tasks.values():  # this moves no timestamp either
                stamp, task["overlap"] = task["updated_at"], overlap
                self.touch(task["id"])
                task["updated_at"] = stamp
        if values.get("show_collab_predictions") is False:
            self.project["model_version"] = ""
        self.project |= values

    def _delete_predictions(self, field, value):
        for task in self.tasks.values():
            task["predictions"] = [each for each in task["predictions"] if each[field] != value]
