"""Tasks, their labels, and the files that hold them."""

from typing import Annotated, Any, Literal

import msgspec
from litestar import get, post
from litestar.params import FromQuery, JSONBody, QueryParameter
from litestar.response import Stream
from msgspec import Meta, Struct

from crowdd import events
from crowdd.engine.views.content import StoredContent
from crowdd.engine.views.explanation import Explanation
from crowdd.engine.views.pages import Point, TaskFilter, TaskOrder, TaskRow
from crowdd.engine.views.reader import Reader
from crowdd.errors import InputError
from crowdd.files.json_results import write_results_json
from crowdd.files.results import write_answers, write_results
from crowdd.web import access, config
from crowdd.web.copies import is_quick_to_fit
from crowdd.web.parameters import (
    PROJECT,
    Body,
    Fresh,
    Limit,
    Offset,
    ProjectName,
    Search,
    download,
    json_download,
)
from crowdd.web.problems import Refused
from crowdd.web.services import Call, services_of

Share = Annotated[float, QueryParameter(ge=0, le=1)]
Cursor = Annotated[str, QueryParameter(description="The cursor of an earlier page.")]


class TaskPage(Struct, frozen=True):
    """commit is the one that the page shows, and cursor the same moment for changed_since."""

    total: int
    offset: int
    tasks: list[TaskRow]
    labels: list[str]
    calibrated: bool
    cursor: str
    commit: int


class TaskDetail(Struct, frozen=True):
    explanation: Explanation
    text: str | None
    data: dict[str, Any] | None


class ConceptFeature(Struct, frozen=True):
    feature: str
    probabilities: dict[str, float]
    label: str
    status: events.Status
    answers: int
    cost: float
    recommended: bool


class Concept(Struct, frozen=True):
    """probability and cost are those of the recommendation."""

    features: list[ConceptFeature]
    probability: float | None
    cost: float
    budget: float | None


class TaskNames(Body, frozen=True):
    tasks: Annotated[list[str | int], Meta(max_length=config.PAGE_ROWS)]


@get(f"{PROJECT}/tasks", opt=access.READERS)
async def list_tasks(
    request: Call,
    name: ProjectName,
    search: Search = "",
    status: FromQuery[Literal["", "open", "decided", "verified", "unresolved"]] = "",
    label: FromQuery[str] = "",
    min_confidence: Share = 0.0,
    max_confidence: Share = 1.0,
    changed_since: Cursor = "",
    sort: FromQuery[TaskOrder] = "arrival",
    descending: FromQuery[bool] = False,
    offset: Offset = 0,
    limit: Limit = 50,
    fresh: Fresh = False,
) -> TaskPage:
    """A page of tasks with their best labels. search looks in ids and texts."""
    services = services_of(request)

    def page() -> TaskPage:
        view = services.copies.view(name, Reader.task_listing, fresh)
        listing, since = view.value, _point(changed_since, view.epoch)
        wanted = TaskFilter(
            search, status or None, label, min_confidence, max_confidence, since, sort, descending
        )
        total, rows = listing.page(wanted, offset, limit)
        results = listing.results
        labels = list(results.labels) if results.value is None else []
        cursor = f"{view.epoch}_{listing.point.version}_{listing.point.decided!r}"
        return TaskPage(total, offset, rows, labels, results.calibrated, cursor, view.commit)

    return await services.slow_in(name, page)


@get(f"{PROJECT}/task", opt=access.READERS)
async def explain_task(
    request: Call, name: ProjectName, task: FromQuery[str], fresh: Fresh = False
) -> TaskDetail:
    """Why a task has its label."""

    def detail(reader: Reader) -> TaskDetail:
        try:
            explanation = reader.explain(task, fresh or is_quick_to_fit(reader))
        except InputError as error:
            raise Refused(404, str(error)) from None
        ledger = reader.project.ledger
        row = ledger.tasks.index[task]
        return TaskDetail(explanation, ledger.content.of_task(row)[0], ledger.task_data.of(row))

    return await services_of(request).read(name, detail)


@post(f"{PROJECT}/content", opt=access.READERS, status_code=200)
async def content(
    request: Call, name: ProjectName, data: JSONBody[TaskNames]
) -> dict[str, StoredContent]:
    """The text and features of tasks. An unknown task is left out."""
    return await services_of(request).read(
        name, lambda reader: reader.content(map(str, data.tasks))
    )


@get(f"{PROJECT}/concept", opt=access.READERS)
async def concept(request: Call, name: ProjectName, fresh: Fresh = False) -> Concept:
    """A concept project's features, and the configuration that it recommends."""
    services = services_of(request)
    return await services.slow_in(name, lambda: services.copies.view(name, _concept, fresh).value)


@get(f"{PROJECT}/labels", opt=access.READERS)
async def download_labels(
    request: Call, name: ProjectName, format: FromQuery[Literal["csv", "xlsx", "json"]] = "csv"
) -> Stream:
    """What `crowdd export` writes."""
    services, file_name = services_of(request), f"{name}-labels.{format}"
    results = await services.read(name, Reader.results)
    write = write_results_json if format == "json" else write_results
    return await services.slow(download, file_name, lambda path: write(path, results))


@get(f"{PROJECT}/answers", opt=access.READERS)
async def download_answers(
    request: Call, name: ProjectName, format: FromQuery[Literal["csv", "xlsx"]] = "csv"
) -> Stream:
    """What `crowdd answers` writes."""
    services, file_name = services_of(request), f"{name}-answers.{format}"
    answers = await services.read(name, Reader.answers)
    return await services.slow(download, file_name, lambda path: write_answers(path, answers))


@get(f"{PROJECT}/certificate", opt=access.READERS)
async def download_certificate(request: Call, name: ProjectName) -> Stream:
    """What `crowdd certificate --json` writes. There is none until the target is proved."""
    services = services_of(request)
    if (certificate := await services.read(name, Reader.certificate)) is None:
        if (await services.quick(services.client.settings, name)).target_accuracy is None:
            raise Refused(404, f"project {name} has no target_accuracy, and so no certificate")
        raise Refused(404, f"the labels of project {name} are not certified yet")
    return await services.slow(json_download, f"{name}-certificate.json", certificate)


def _point(cursor: str, epoch: str) -> Point | None:
    if not cursor:
        return None
    try:
        own, version, decided = msgspec.convert(
            cursor.split("_"), tuple[str, Annotated[int, Meta(ge=0, le=2**62)], float], strict=False
        )
    except msgspec.ValidationError:
        raise InputError("changed_since must be the cursor of an earlier page") from None
    if own != epoch:
        raise Refused(409, "the project has been replaced since that cursor; list all its tasks")
    return Point(version, decided)


def _concept(reader: Reader, exact: bool) -> Concept:
    settings = reader.project.ledger.settings
    if not settings.features:
        raise InputError(f"this is for concept projects, not for the kind {settings.kind}")
    results = reader.task_listing(exact).results
    features = [
        ConceptFeature(
            feature,
            dict(zip(results.labels, results.probabilities[place].tolist(), strict=True)),
            results.label[place],
            results.status[place],
            int(results.answers[place]),
            settings.features[feature].cost,
            (results.recommendation or {}).get(feature, False),
        )
        for place, feature in enumerate(results.tasks)
    ]
    cost = sum(each.cost for each in features if each.recommended)
    return Concept(features, results.probability, cost, settings.constraints.budget)


ROUTES = [
    list_tasks,
    explain_task,
    content,
    concept,
    download_labels,
    download_answers,
    download_certificate,
]
