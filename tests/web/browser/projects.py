"""Small projects for the console to show, and ways to find things on its pages."""

import random
from pathlib import Path

from crowdd import events as e
from tests.servers import caught_up, wait_until

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
# A blank image of 200 by 100 pixels.
IMAGE = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='200' height='100'/>"


def birds(client, tasks=60, **settings):
    """Even tasks are finches. Three workers know that, and `guesser` does not."""
    rng = random.Random(0)
    client.create("birds", {"labels": ["finch", "wren"], **settings})
    for number in range(tasks):
        task, truth = f"photo-{number:02}", ("finch", "wren")[number % 2]
        answers = [e.Answer(task, worker, truth) for worker in ("ann", "bob", "cy")]
        guess = e.Answer(task, "guesser", rng.choice(["finch", "wren"]))
        client.send("birds", [e.TaskAdd(task, data={"text": f"Bird {number}"}), *answers, guess])
    return caught_up(client, "birds")


def with_requests(client, settings, sent, requests):
    """A project `checks` whose events leave so many requests waiting for an expert."""
    checks = {"verification_budget": requests, "verification_rounds": 1, "audit_share": 0}
    client.create("checks", {**checks, "verification_start": "now", "paused": True, **settings})
    client.send("checks", sent)
    client.configure("checks", {"paused": False})
    wait_until(lambda: client.status("checks").verifications_requested == requests)


def truths(client, name="checks"):
    caught_up(client, name)
    results = client.results(name)
    rows = zip(results.tasks, results.value or results.label, results.status, strict=True)
    return {task: truth for task, truth, status in rows if status == "verified"}


def button(page, name):
    return page.get_by_role("button", name=name)


def rows(page):
    return page.locator("main tbody tr")


def figure(page, title):
    return page.locator(".figure", has=page.get_by_role("heading", name=title))


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return Path(download.value.path()).read_text(encoding="utf-8-sig")
