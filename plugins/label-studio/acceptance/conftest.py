import os

import pytest

from .server import Server


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    program = os.environ.get("LABEL_STUDIO_PROGRAM") or pytest.fail("use `make test-label-studio`")
    with Server(program, tmp_path_factory.mktemp("label-studio")) as server:
        yield server.url
