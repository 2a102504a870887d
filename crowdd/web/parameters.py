"""The parameters and replies that several routes share."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec
from litestar.params import PathParameter, QueryParameter
from litestar.response import Stream

from crowdd import events
from crowdd.errors import InputError, quoted, suggestion
from crowdd.web import config

PROJECT = "/v1/projects/{name:str}"
ProjectName = Annotated[str, PathParameter(description="The project's name.")]
Offset = Annotated[int, QueryParameter(ge=0, le=10**9, description="How many rows to pass over.")]
Limit = Annotated[int, QueryParameter(ge=1, le=config.PAGE_ROWS)]
Search = Annotated[str, QueryParameter(max_length=1_024, description="Any part, in any case.")]
Fresh = Annotated[
    bool, QueryParameter(description="Wait for a full fit of the last commit, however slow.")
]
# As in an event, an integer stands for its digits.
Id = events.Name | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".json": "application/json",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class Body(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt field is refused, since ignoring it would do something else than was meant."""


def refuse_unknown_parameters(request: Any, handler: Any) -> None:
    """The same for a query: a misspelt `since` would pay for all answers again.

    The console is let off, since it passes on whatever its own address holds.
    """
    caller = request.scope.get("auth")
    if request.scope["query_string"] and caller and not caller.has_cookie:
        fields = handler.parsed_fn_signature.parameters.items()
        known = [name for name, each in fields if isinstance(each.kwarg_definition, QueryParameter)]
        for name in request.query_params:
            if name not in known:
                hint = suggestion(name, known) if known else "this route takes none"
                raise InputError(f"unknown query parameter {quoted(name)}; {hint}")
            if len(request.query_params.getall(name)) > 1:
                raise InputError(f"the query parameter {name} takes one value")


def download(file_name: str, write: Callable[[Path], object]) -> Stream:
    """A reply with what write puts in a file. The file has no name by the time it is sent."""
    with tempfile.TemporaryDirectory(prefix="crowdd-") as folder:
        write(path := Path(folder, file_name))
        size, stream = path.stat().st_size, path.open("rb")
    headers = {
        "Content-Disposition": f'attachment; filename="{file_name}"',
        "Content-Length": str(size),
    }
    return Stream(_chunks(stream), media_type=_MEDIA_TYPES[path.suffix], headers=headers)


def json_download(file_name: str, value: Any) -> Stream:
    return download(file_name, lambda path: path.write_bytes(msgspec.json.encode(value)))


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    with stream:
        while chunk := stream.read(2**20):
            yield chunk
