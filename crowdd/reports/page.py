"""One self-contained HTML page about a project."""

import base64
import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Self

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crowdd.engine.project import Project
from crowdd.errors import InputError, quoted
from crowdd.files.text import counted, visible
from crowdd.reports.findings import LISTED, Findings
from crowdd.reports.label_findings import LabelFindings
from crowdd.reports.listings import NAMED_VOTES, Listings
from crowdd.reports.ranking import Ranking, RankingListings
from crowdd.reports.savings import FEWEST_REPLAYS, FEWEST_TASKS, Outlook, outlook_of
from crowdd.reports.value_findings import ValueFindings
from crowdd.simulation.replay import Progress

CHARTED_WORKERS = 15  # fewer are all in the table
_PRICE = re.compile(r"([^\d.,+-]{0,5})([0-9]{0,9}[.,]?[0-9]{1,9})([^\d.,]{0,5})")


@dataclass(frozen=True)
class Price:
    """What one answer costs, with the currency as the user wrote it."""

    amount: float
    before: str = ""
    after: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _PRICE.fullmatch(text.strip())
        if not found or re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", found[2]):
            raise InputError(f"--price is {quoted(text)}; give a price such as 0.05 or '0.05 EUR'")
        return cls(float(found[2].replace(",", ".")), found[1], found[3])

    def of(self, answers: float) -> str:
        total = answers * self.amount
        number = f"{total:,.0f}" if total >= 1000 else f"{total:,.2f}"
        return f"{self.before}{f'{total:.3g}' if 0 < total < 0.1 else number}{self.after}"


def render_report(
    project: Project,
    title: str,
    *,
    truth: Mapping[str, str] | None = None,
    price: Price | None = None,
    sources: Sequence[str] = (),
    progress: Progress | None = None,
) -> str:
    """The page. truth only scores: no strategy sees it. sources say where the data came from."""
    settings = project.ledger.settings
    findings: Findings | Ranking
    listings: Listings | None = None
    outlook, charts, page = None, {}, "concept.html"
    if project.ledger.kind.compares_items:
        findings = Ranking(project, truth or {})
        listings, page = RankingListings(findings), "ranking.html"
    else:
        findings = (ValueFindings if settings.has_values else LabelFindings)(project, truth or {})
        if findings.kind.delivers_labels:
            outlook, listings = outlook_of(findings, progress), Listings(findings)
            charts, page = _charts(findings, outlook), "labeling.html"
    script = (files("crowdd.reports") / "templates" / "listings.js").read_text("utf-8")
    template = _environment().get_template(page)
    return template.render(
        title=title,
        found=findings,
        noun=findings.noun,
        outlook=outlook,
        listings=listings,
        charts=charts,
        price=price,
        sources=sources,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        listed=LISTED,
        fewest=FEWEST_TASKS,
        fewest_replays=FEWEST_REPLAYS,
        named_votes=NAMED_VOTES,
    )


def _charts(findings: Findings, outlook: Outlook) -> dict[str, Markup]:
    from crowdd.reports.charts import NARROW, WIDE, savings_chart, workers_chart

    charts = {}
    for prefix, width in (("", WIDE), ("narrow_", NARROW)):
        if outlook.scored and outlook.savings and outlook.savings.is_real:
            charts[f"{prefix}savings"] = savings_chart(
                outlook, outlook.savings, width, findings.noun == "label"
            )
        if len(findings.rated) >= CHARTED_WORKERS:
            charts[f"{prefix}workers"] = workers_chart(findings.rated, width)
    return charts


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("crowdd.reports", "templates"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": _percent,
        "percent_down": _percent_down,
        "number": "{:,.0f}".format,
        "counted": counted,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _shown(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _percent(share: float, places: int = 0) -> str:
    """Never rounded up to 100%: only what is certain reads as certain."""
    if share < 1 and round(100 * share, places) == 100:
        return _percent_down(share)
    return f"{share:.{places}%}"


def _percent_down(share: float) -> str:
    return f"{math.floor(1000 * share + 1e-9) / 10:.1f}%"
