"""Format 1 kept five tables and one record of counters. Format 2 keeps a ledger's parts apart."""

from typing import Any

import msgpack


def project(state: dict[str, Any]) -> dict[str, Any]:
    ledger, beliefs = state["ledger"], state["beliefs"]
    if beliefs is not None:
        beliefs = {
            "at_chance": False,
            **_pick(beliefs, "key", "fitted", "seen"),
            **beliefs["belief"],
        }
    return {"ledger": {"settings": ledger["settings"], "parts": _parts(ledger)}, "beliefs": beliefs}


def step(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 took a user's audit of a task with a request out for a plain verification.

    Such a task was decided as verified without a checkpoint, and it must replay that way.
    """
    records = state["records"]
    scored = {task for each in records if each["type"] == "checkpoint" for task in each["tasks"]}
    verified = {each["task"] for each in records if each.get("status") == "verified"}
    for event in state["inputs"]:
        if event["type"] == "verification" and event["task"] in verified:
            event["audit"] = event.get("audit", False) and event["task"] in scored
    return state


def summary(values: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew no prices, so its projects have paid the first default ones.

    A summary stays in its format until the next commit, which a finished project may never make.
    """
    answers, checks = values["spent"], 10 * values["verifications"]
    return {"cost": answers + checks, "answer_cost": answers, "verification_cost": checks, **values}


def _parts(ledger: dict[str, Any]) -> dict[str, Any]:
    tasks, workers, offers = ledger["tasks"], ledger["workers"], ledger["offers"]
    tally = {"at_chance": False, **msgpack.unpackb(ledger["tally"])}
    return {
        "rules": {"history": tally["rules"]},
        "changes": _pick(tally, "version", "revised_at", "truths_at"),
        "progress": _pick(
            tally, "published", "rejected", "finished", "at_chance", "recommendation"
        ),
        "event_ids": ledger["ids"],
        "tasks": {
            **_pick(tasks, "names", "present", "declared", "removed", "standing"),
            **_pick(tasks, "changed_at", "truth", "verified", "status"),
        },
        "workers": _pick(
            workers, "names", "excluded", "record_answers", "record_accuracy", "types"
        ),
        "answers": ledger["answers"],
        "eligibility": {
            **_pick(tasks, "reached", "skipped", listed="pool"),
            **_pick(offers, "unanswered", lists="pools"),
            **_pick(tally, "unserved_since"),
        },
        "leases": _pick(offers, "leases"),
        "votes": {
            **_pick(tally, "spent", "retractions", count="votes"),
            "per_task": tasks["votes"],
            "per_worker": workers["votes"],
            "retracted_at": ledger["retracted_at"],
        },
        "decisions": {
            **_pick(tasks, "label", "reason", "confidence", "threshold", "rule"),
            **_pick(tasks, time="decided_at", votes="decided_on", requested="least"),
        },
        "verifications": {
            **_pick(tasks, "unverifiable"),
            **_pick(tally, "requests", "targeted", "audited", "audits_drawn"),
            **_pick(tally, "checkpoints", "unscored_audits"),
        },
    }


def _pick(values: dict[str, Any], *kept: str, **renamed: str) -> dict[str, Any]:
    names = {**{name: name for name in kept}, **renamed}
    return {new: values[old] for new, old in names.items()}
