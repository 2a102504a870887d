"""crowdd decides whom to ask what, what an expert should verify, and when to stop.

The public surface is these names, and the modules crowdd.events, crowdd.formats, crowdd.plugin
and crowdd.testing. All else is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from crowdd.errors import CrowddError, InputError, PluginError, SettingsError, StoreError

if TYPE_CHECKING:
    from crowdd.client import Client, Delivery
    from crowdd.engine.audit.certificate import FullCertificate
    from crowdd.engine.ingest.answer_columns import AnswerColumns
    from crowdd.engine.ingest.content_columns import ContentColumns
    from crowdd.engine.views.answers import AnswerList, Payout
    from crowdd.engine.views.explanation import Explanation
    from crowdd.engine.views.models import ModelReport
    from crowdd.engine.views.results import Results
    from crowdd.engine.views.summary import Summary
    from crowdd.engine.views.workers import WorkerReport
    from crowdd.frames import Aggregation, aggregate
    from crowdd.local import LocalProject
    from crowdd.settings import Settings
    from crowdd.store.catalog import Status
    from crowdd.store.erasure import Erasure

__all__ = [
    "Aggregation",
    "AnswerColumns",
    "AnswerList",
    "Client",
    "ContentColumns",
    "CrowddError",
    "Delivery",
    "Erasure",
    "Explanation",
    "FullCertificate",
    "InputError",
    "LocalProject",
    "ModelReport",
    "Payout",
    "PluginError",
    "Results",
    "Settings",
    "SettingsError",
    "Status",
    "StoreError",
    "Summary",
    "WorkerReport",
    "aggregate",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Aggregation": "frames",
    "AnswerColumns": "engine.ingest.answer_columns",
    "AnswerList": "engine.views.answers",
    "Client": "client",
    "ContentColumns": "engine.ingest.content_columns",
    "Delivery": "client",
    "Erasure": "store.erasure",
    "Explanation": "engine.views.explanation",
    "FullCertificate": "engine.audit.certificate",
    "LocalProject": "local",
    "ModelReport": "engine.views.models",
    "Payout": "engine.views.answers",
    "Results": "engine.views.results",
    "Settings": "settings",
    "Status": "store.catalog",
    "Summary": "engine.views.summary",
    "WorkerReport": "engine.views.workers",
    "aggregate": "frames",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'crowdd' has no attribute {name!r}")
        return getattr(import_module(f"crowdd.{_HOMES[name]}"), name)
