from contextlib import closing
from functools import partial

import httpx
import pytest
from crowdd_label_studio import api as api_module
from crowdd_label_studio.api import Api

from .fake import PERSONAL_TOKEN, URL, FakeLabelStudio


@pytest.fixture
def studio(monkeypatch, tmp_path):
    """The stand-in, which every Api then talks to."""
    fake = FakeLabelStudio()
    transport = httpx.MockTransport(fake.handle)
    monkeypatch.setattr(httpx, "Client", partial(httpx.Client, transport=transport))
    monkeypatch.setattr(api_module, "RETRY_SECONDS", (0, 0, 0))
    monkeypatch.setenv("CROWDD_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", PERSONAL_TOKEN)
    return fake


@pytest.fixture
def api(studio):
    with closing(Api(URL, 1, PERSONAL_TOKEN)) as opened:
        yield opened
