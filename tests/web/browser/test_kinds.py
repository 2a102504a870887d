"""Each kind of answer, from the expert's keys to the stored truth and back to the page."""

import pytest
from playwright.sync_api import expect

from crowdd import events as e
from tests.servers import caught_up, wait_until
from tests.web.browser.projects import IMAGE, button, rows, truths, with_requests

SPAN = {"start": 2, "end": 5, "label": "name"}
BOX = {"x": 50, "y": 25, "width": 100, "height": 50, "label": "bird"}


def one_task(client, settings, answers, **content):
    sent = [e.Answer("t", f"w{place}", value=value) for place, value in enumerate(answers)]
    with_requests(client, settings, [e.TaskAdd("t", **content), *sent], 1)


@pytest.mark.parametrize(
    ("settings", "answer", "keys", "truth", "shown"),
    [
        ({"kind": "multi", "labels": ["a", "b", "c"]}, ["b"], "3221\n", ["a", "c"], "ac"),
        ({"kind": "multi", "labels": ["a", "b"]}, ["b"], "\n", [], "None"),
        ({"kind": "rating", "labels": ["poor", "fair", "good"]}, "poor", "3", "good", "good"),
        ({"kind": "rating", "labels": ["0", "1", "2"]}, "0", "1", "1", "1"),
        ({"kind": "number"}, 3, "-12,5\n", -12.5, "-12.5"),
        ({"kind": "text"}, "a cat", "six quails\n", "six quails", "six quails"),
    ],
    ids=["multi", "none of multi", "rating", "rating from 0", "number", "text"],
)
def test_a_value_is_typed_stored_and_shown(client, visit, settings, answer, keys, truth, shown):
    one_task(client, settings, [answer], text="Look")
    page = visit("projects/checks/expert")
    expect(page.get_by_text("Look")).to_be_visible()
    page.keyboard.type(keys)
    expect(page.get_by_text("1 checked")).to_be_visible()
    assert str(truths(client)["t"]) == str(truth)
    page.goto(page.url.replace("expert", "tasks?open=t"))
    expect(page.locator(".verdict")).to_have_text(shown)
    expect(rows(page)).to_contain_text([shown])


def test_an_unclear_number_is_not_guessed_at(client, visit):
    one_task(client, {"kind": "number"}, [3])
    page = visit(role="expert")
    page.get_by_label("The true number").fill("1,250")
    page.keyboard.press("Enter")
    expect(page.get_by_text("could be 1250 or 1.250")).to_be_visible()
    assert truths(client) == {}


def test_spans_are_drawn_by_character_and_one_proposal_is_accepted(client, visit):
    other = {**SPAN, "start": 6, "end": 11}
    one_task(client, {"kind": "spans", "labels": ["name"]}, [[SPAN], [other]], text="🐦 Ann sings")
    page = visit(role="expert")
    expect(page.get_by_text("Proposal 1 of 2")).to_be_visible()
    if "Ann" not in page.locator("mark").inner_text():
        page.keyboard.press("ArrowRight")
    expect(page.locator("mark")).to_have_text("Annname")
    page.keyboard.press("Enter")
    wait_until(lambda: truths(client) == {"t": [SPAN]})


@pytest.mark.parametrize(
    ("box", "data"), [(BOX, {}), ({**BOX, "x": 25, "width": 50}, {"box_unit": "percent"})]
)
def test_boxes_are_drawn_in_place_and_accepted(client, visit, box, data):
    one_task(client, {"kind": "boxes", "labels": ["bird"]}, [[box]], data={"image": IMAGE, **data})
    page = visit("projects/checks/expert")

    def is_in_the_middle(within):
        expect(within.locator(".box")).to_have_text("bird")
        drawn, image = (within.locator(part).bounding_box() for part in (".box", ".picture img"))
        place = (drawn["x"] - image["x"], drawn["y"] - image["y"], drawn["width"], drawn["height"])
        return place == pytest.approx((50, 25, 100, 50), abs=1)

    assert is_in_the_middle(page)
    button(page, "This is right").click()
    wait_until(lambda: truths(client) == {"t": [box]})
    page.goto(page.url.replace("expert", "tasks?open=t"))
    assert is_in_the_middle(page.get_by_role("dialog"))
    client.send("checks", [e.Answer("t", "latecomer", value=[])])
    expect(page.get_by_text("latecomer")).to_be_visible()
    assert is_in_the_middle(page.get_by_role("dialog"))


def test_a_pair_is_shown_side_by_side_and_the_choice_ranks_it(client, visit):
    items = [e.TaskAdd(name, text=f"Essay {name}") for name in ("tie", "other")]
    answer = e.Answer('["tie","other",1]', "ann", "tie")
    with_requests(client, {"kind": "pairwise"}, [*items, answer], 1)
    page = visit("projects/checks/expert")
    expect(page.locator(".pair .passage")).to_have_count(2)
    preferred = page.locator(".pair .passage").last.inner_text()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_text("1 checked")).to_be_visible()
    assert caught_up(client, "checks").verifications == 1
    page.goto(page.url.replace("expert", "tasks"))
    expect(rows(page).filter(has_text=preferred)).to_contain_text("Rank 1")
    button(page, "other").click()
    expect(page.get_by_role("dialog")).to_contain_text("ties with")


def test_the_form_asks_for_what_the_kind_needs(client, visit):
    page = visit("new")
    page.get_by_label("Name").first.fill("prices")
    page.get_by_role("textbox", name="Labels").fill("left over")
    page.get_by_label("Kind of answer").select_option("A number")
    page.get_by_label("Counts as right within").fill("2,5 %")
    button(page, "Create project").click()
    expect(page.get_by_role("heading", name="No tasks yet")).to_be_visible()
    made = client.settings("prices")
    assert (made.kind, made.labels, made.tolerance) == ("number", (), "2.5%")
