"""Import uploaded files into a project, which may be made from them."""

import re
import shutil
import tempfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import msgspec
from litestar import post
from litestar.datastructures import UploadFile
from litestar.params import MultipartBody
from msgspec import Struct

from crowdd.engine.strategy_runner import StrategyRunner
from crowdd.errors import ConflictError, InputError, SettingsError, quoted, suggestion
from crowdd.files.inputs import Inputs, declared_in, gather_inputs, with_kind
from crowdd.files.options import FileOptions
from crowdd.files.values import ValueCells
from crowdd.importing import send_inputs
from crowdd.plain_settings import merged, read_toml
from crowdd.registry import installed
from crowdd.settings import Settings
from crowdd.store import catalog
from crowdd.web import access, config
from crowdd.web.parameters import PROJECT, ProjectName
from crowdd.web.services import Call, Services, services_of

_FILES = ("answers", "tasks", "gold", "predictions", "config")


@dataclass
class Upload:
    """settings and options are objects as JSON text. config is a TOML file of settings."""

    answers: UploadFile | None = None
    tasks: UploadFile | None = None
    gold: UploadFile | None = None
    predictions: UploadFile | None = None
    config: UploadFile | None = None
    create: bool = False
    dry_run: bool = False
    settings: str | None = None
    options: str | None = None


class Imported(Struct, frozen=True):
    """How many of each the files hold, and what was made of them."""

    created: bool
    answers: int
    tasks: int
    workers: int
    gold: int
    predictions: int
    content: int
    labels: list[str]
    notes: list[str]


async def _read_form(request: Call) -> None:
    """Litestar would answer 500 to a field that it cannot decode, and ignore a misspelt one."""
    if request.content_type[0] != "multipart/form-data":
        raise InputError("send the files as multipart/form-data")
    try:
        form = await request.form()
    except (ValueError, LookupError) as error:
        raise InputError(f"the form cannot be read: {error}") from None
    known = [field.name for field in fields(Upload)]
    for name, value in form.multi_items():
        if name not in known:
            raise InputError(f"unknown field {quoted(name)}; {suggestion(name, known)}")
        if len(form.getall(name)) > 1:
            raise InputError(f"{name} is given more than once; send one in each request")
        if name in _FILES and value and not isinstance(value, UploadFile):
            raise InputError(f"{name} must be a file, as with curl -F {name}=@FILE")


@post(
    f"{PROJECT}/import",
    opt=access.ADMINS,
    status_code=200,
    before_request=_read_form,
    request_max_body_size=config.UPLOAD_BYTES,
)
async def import_files(request: Call, name: ProjectName, data: MultipartBody[Upload]) -> Imported:
    """As `crowdd import`. With create, it first makes the project, with the labels in the files.

    Nothing is done unless all the files are good. Importing twice is the same as once.
    """
    services = services_of(request)
    return await services.slow(_import, services, name, data)


def _import(services: Services, name: str, upload: Upload) -> Imported:
    with tempfile.TemporaryDirectory(prefix="crowdd-") as folder:

        def without_folder(message: str) -> str:
            return re.sub(rf"{re.escape(folder)}.({'|'.join(_FILES)}).", "", message)

        files = {
            field: _saved(file, Path(folder, field))
            for field in _FILES
            if (file := getattr(upload, field)) is not None
        }
        try:
            inputs, settings = _read(services, name, upload, files)
        except (InputError, SettingsError) as error:
            raise InputError(without_folder(str(error))) from None
    if not upload.dry_run:
        if upload.create:
            services.client.create(name, settings)
        if inputs:
            send_inputs(services.client, name, inputs)
    created, labels = upload.create and not upload.dry_run, list(settings.labels)
    if inputs is None:
        return Imported(created, 0, 0, 0, 0, 0, 0, labels, [])
    return Imported(
        created=created,
        answers=len(inputs.answers),
        tasks=len({*inputs.task_names, *inputs.gold}),
        workers=len(inputs.answers.worker_names),
        gold=len(inputs.gold),
        predictions=len(inputs.predictions),
        content=len(inputs.content or ()),
        labels=labels,
        notes=list(map(without_folder, inputs.told)),
    )


def _read(
    services: Services, name: str, upload: Upload, files: dict[str, Path]
) -> tuple[Inputs | None, Settings]:
    values = read_toml(files.pop("config")) if "config" in files else {}
    values = merged(values, _object("settings", upload.settings))
    reading = _options(upload.options)
    if not upload.create:
        if values:
            raise InputError("settings and config go with create; the project has its own")
        settings = services.client.settings(name)
        return _inputs(files, reading, settings, None), settings
    if catalog.exists(services.server, name):
        raise ConflictError(f"project {name} exists already")
    inputs = None
    if files:
        values, reading = with_kind(values, reading)
        inputs = _inputs(files, reading, *declared_in(values))
        if not (inputs.labels or inputs.values):
            raise InputError("the files hold no label, so give the labels in the settings")
        inputs.require_a_choice()
        values = inputs.settings(values)
    settings = Settings.from_dict(values)
    StrategyRunner(settings, installed())  # A dry run too must refuse what create would.
    return inputs, settings


def _inputs(
    files: dict[str, Path],
    reading: FileOptions,
    declared: Settings | None,
    cells: ValueCells | None,
) -> Inputs:
    answers, gold, predictions = (
        [files[field]] if field in files else [] for field in ("answers", "gold", "predictions")
    )
    if not (answers or predictions or "tasks" in files):
        raise InputError("upload a file of answers, tasks or predictions")
    tasks = files.get("tasks")
    inputs = gather_inputs(
        answers, reading, declared, [], predictions, tasks, lambda line: None, values=cells
    )
    if tasks:
        inputs.add_content(tasks, other_tasks=True)
    inputs.add_gold(gold, other_tasks=True)
    return inputs


def _saved(file: UploadFile, folder: Path) -> Path:
    """The name is kept as far as is safe, since its suffix tells the format."""
    folder.mkdir()
    name = re.sub(r"[^\w .,()+&'-]", "_", file.filename or "")[-50:].strip(". ")
    path = folder / (name or folder.name)
    with path.open("wb") as target:
        shutil.copyfileobj(file.file, target)
    return path


def _object(field: str, text: str | None) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{field} must be an object as JSON: {error}") from None


def _options(text: str | None) -> FileOptions:
    values, defaults = _object("options", text), vars(FileOptions())
    for name, value in values.items():
        if name not in defaults:
            raise InputError(f"unknown option {quoted(name)}; {suggestion(name, defaults)}")
        if isinstance(value, str) and defaults[name] == ():
            values[name] = [value]
    try:
        return msgspec.convert(values, FileOptions)
    except msgspec.ValidationError as error:
        raise InputError(f"options: {error}") from None


ROUTES = [import_files]
