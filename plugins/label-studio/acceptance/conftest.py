import os

import pytest

from .crowd import ACCURACIES
from .server import Server, User


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    program = os.environ.get("LABEL_STUDIO_PROGRAM") or pytest.fail("use `make test-label-studio`")
    with Server(program, tmp_path_factory.mktemp("label-studio")) as server:
        yield server.url


# An email can sign up only once on a server.
@pytest.fixture(scope="session")
def owner(url):
    user = User(url, "owner")
    user.token = user.call("POST", "token/")["token"]
    return user


@pytest.fixture(scope="session")
def annotators(url, owner):
    return [User(url, f"annotator{number}") for number in range(len(ACCURACIES))]
