import csv

from playwright.sync_api import expect

from crowdd import events as e
from tests.servers import caught_up
from tests.web.browser.projects import PHONE, birds, button, downloaded, rows, with_requests

MARKUP = "<b id=made>&amp;\"'#/?%"


def test_tasks_are_paged_searched_filtered_and_sorted(client, visit):
    birds(client)
    client.send("birds", [e.Answer("lonely", "guesser", "wren")])
    page = visit("projects/birds/tasks")
    expect(page.get_by_text("50 of 61")).to_be_visible()
    button(page, "Next").click()
    expect(rows(page)).to_have_count(11)
    button(page, "Confidence").click()
    expect(rows(page).first).to_contain_text("lonely")
    page.get_by_label("Search").fill("PHOTO-1")
    page.get_by_label("Label").select_option("wren")
    odd = [f"photo-1{digit}" for digit in "13579"]
    expect(rows(page)).to_have_count(5)
    page.reload()
    expect(rows(page)).to_have_count(5)
    assert sorted(rows(page).get_by_role("button").all_inner_texts()) == odd
    page.get_by_label("Status").select_option("Checked")
    expect(page.get_by_text("No task matches")).to_be_visible()


def test_a_task_opens_from_the_keyboard_and_says_why(client, visit):
    birds(client)
    page = visit("projects/birds/tasks")
    button(page, "photo-03").press("Enter")
    details = page.get_by_role("dialog")
    expect(details.locator(".verdict")).to_have_text("wren")
    expect(details).to_contain_text("Bird 3")
    expect(details).to_contain_text("because crowdd was sure enough")
    weight = client.explain("birds", "photo-03").answers[0].weight
    expect(details.locator("tbody tr").first).to_contain_text(f"{weight:+.1f}")
    page.keyboard.press("Escape")
    expect(button(page, "photo-03")).to_be_focused()


def test_a_worker_is_found_benched_restored_and_paid(client, visit):
    birds(client, answer_price=0.5, screening=False)
    page = visit("projects/birds/workers")
    button(page, "Accuracy").click()
    expect(rows(page).first).to_contain_text("guesser")
    button(page, "guesser").click()
    expect(page.get_by_role("dialog")).to_contain_text("right over 60 answers")
    truth, said, _ = next(w for w in client.workers("birds") if w.worker == "guesser").confusions[0]
    expect(page.get_by_role("dialog")).to_contain_text(f"Says {said} for {truth}")
    button(page, "Bench").click()
    expect(rows(page).filter(has_text="guesser")).to_contain_text("Benched by hand")
    assert client.status("birds").excluded == 1
    button(page, "guesser").click()
    button(page, "Restore").click()
    expect(rows(page).filter(has_text="guesser")).to_contain_text("Working")

    def pay(first_day):
        button(page, "Download pay").click()
        page.get_by_label("First day").fill(first_day)
        text = downloaded(page, page.get_by_role("dialog").get_by_role("button", name="Download"))
        return [float(row["amount"]) for row in csv.DictReader(text.splitlines())]

    assert pay("") == [30] * 4
    assert not any(pay("2999-01-01"))


def test_crowdds_own_benching_shows_its_evidence_beside_the_models(client, visit):
    birds(client, tasks=100)
    client.send("birds", [e.Prediction("photo-00", "resnet", label="finch")])
    page = visit("projects/birds/workers?standing=benched")
    button(page, "guesser").click()
    [benching] = [report.benching for report in client.workers("birds") if report.benched]
    expect(page.get_by_role("dialog")).to_contain_text(benching.evidence)
    expect(rows(page).filter(has_text="resnet")).to_contain_text("On trial")


def test_users_text_stays_text_and_only_web_media_load(client, visit):
    data = {"image": "file:///photo.png", "url": "mailto:ann", "audio": "data:,x", MARKUP: MARKUP}
    sent = [
        e.TaskAdd(MARKUP, text=MARKUP, data=data),
        e.Answer(MARKUP, MARKUP, MARKUP),
        e.Answer(MARKUP, "ann", f"{MARKUP}!"),
    ]
    with_requests(client, {"labels": [MARKUP, "wren"]}, sent, 1)
    page = visit()
    for tab in "", "tasks", "workers", "rejects", "expert":
        page.goto(page.url.partition("#")[0] + f"#/projects/checks/{tab}")
        expect(page.locator(f'[aria-current][href*="/{tab}"], .subject')).to_be_visible()
        expect(
            page.locator("main").get_by_text(MARKUP[:16]).locator("visible=true").first
        ).to_be_visible()
        if tab in ("tasks", "workers"):
            button(page, MARKUP).click()
            expect(page.get_by_role("dialog")).to_contain_text("answer")
        assert page.locator("#made, main img, dialog img, audio, .content a").count() == 0


def test_every_page_fits_a_phone_and_follows_dark_mode(client, visit):
    birds(client, tasks=4, target_accuracy=0.9, answer_budget=0)
    long = "long" * 200
    client.send("birds", [e.Answer(long, long, "wren"), e.Answer("t", "w", long)])
    caught_up(client, "birds")
    page = visit(**PHONE, color_scheme="dark")
    tabs = {"": ".chart", "tasks": "td", "workers": "td", "rejects": "td", "settings": "form"}
    shown = {f"projects/birds/{tab}": part for tab, part in {**tabs, "expert": ".choice"}.items()}
    for path, part in {"": ".figure", "new": "form", **shown}.items():
        page.goto(page.url.partition("#")[0] + f"#/{path}")
        page.reload()
        expect(page.locator(part).first).to_be_visible()
        widths = page.locator("html, .flush").evaluate_all(
            "all => all.map(each => each.scrollWidth - each.clientWidth)"
        )
        assert not any(widths), path
    red = page.locator("html").evaluate("each => getComputedStyle(each).backgroundColor")[4:]
    assert int(red.partition(",")[0]) < 64
