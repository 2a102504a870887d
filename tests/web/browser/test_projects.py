import csv
import json
import re

from playwright.sync_api import expect

from crowdd import events as e
from tests.servers import caught_up, wait_until
from tests.web.browser.projects import birds, button, downloaded, figure, rows

ANSWERS = "task;worker;label\n" + "".join(
    f"t{t};{w};{'ab'[t % 2]}\n" for t in range(5) for w in "xy"
)


def choose(page, title, name, text):
    page.get_by_label(title).first.set_input_files(
        {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    )


def test_a_token_signs_in_and_a_wrong_one_is_told_so(client, web, browse):
    page = browse(web.url)
    page.get_by_label("Token").fill("wrong ✓")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That token is not known")).to_be_visible()
    page.get_by_label("Token").fill(f" {web.token()} ")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No projects yet")).to_be_visible()
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_sign_in_link_works_once_and_leaves_the_address(client, web, browse):
    link = web.sign_in_link()
    first = browse(link)
    expect(first.get_by_text("No projects yet")).to_be_visible()
    assert "code" not in first.url
    expect(browse(link).get_by_text("That link has been used")).to_be_visible()


def test_a_project_is_made_from_the_form(client, visit):
    page = visit("new")
    page.get_by_label("Name").first.fill("birds")
    page.get_by_role("textbox", name="Labels").fill("finch\n\n wren, winter \n")
    page.get_by_label("Price of an answer").fill("0,02")
    for typed, complaint in ("0.95", "such as 95"), ("9,500", "could be 9500 or 9.500"):
        page.get_by_label("Accuracy to prove").fill(typed)
        button(page, "Create project").click()
        expect(page.get_by_text(complaint)).to_be_visible()
    page.get_by_label("Accuracy to prove").fill("97.5 %")
    button(page, "Create project").click()
    expect(page.get_by_role("heading", name="No tasks yet")).to_be_visible()
    made = client.settings("birds")
    assert made.labels == ("finch", "wren, winter")
    assert (made.target_accuracy, made.answer_price) == (0.975, 0.02)


def test_a_project_is_made_from_a_file_and_its_labels_come_back(client, visit):
    page = visit("new")
    choose(page, "Answers", "my answers (1).csv", "just one column\n1\n")
    expect(page.locator(".notice.bad")).to_contain_text("my answers (1).csv")
    choose(page, "Answers", "answers.csv", ANSWERS)
    expect(page.get_by_text("Found 10 answers, 5 tasks, and 2 workers")).to_be_visible()
    assert client.projects() == []
    page.get_by_label("Name").first.fill("letters")
    button(page, "Create project").click()
    expect(figure(page, "Spent")).to_contain_text("10 answers")

    button(page, "Import files").click()
    choose(page, "Answers", "more.csv", "task,worker,label\nt5,x,b\n")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(figure(page, "Spent")).to_contain_text("11 answers")
    table = csv.DictReader(downloaded(page, button(page, "Labels as CSV")).splitlines())
    assert [row["label"] for row in table] == list("ababab")


def test_advice_on_a_file_names_a_field_that_then_appears(client, visit):
    page = visit("new")
    page.get_by_label("Name").first.fill("letters")
    expect(page.get_by_label("Workers answered again")).to_be_hidden()
    choose(page, "Answers", "a.csv", ANSWERS + ANSWERS.partition("\n")[2].replace("a", "b"))
    expect(page.locator(".notice.bad")).to_contain_text("tick “Workers answered again”")
    expect(page.locator(".notice.bad")).not_to_contain_text("--")
    page.get_by_label("Workers answered again").check()
    expect(page.get_by_text("Found 20 answers")).to_be_visible()
    weights = "".join(f"t{t},{w},{10.5 * t + w / 8}\n" for t in range(9) for w in range(3))
    choose(page, "Answers", "b.csv", f"task,worker,label\n{weights}")
    expect(page.get_by_text("set “Kind of answer” to “A number”")).to_be_visible()
    choose(page, "Answers", "c.csv", ANSWERS.partition("\n")[2].replace(";", ","))
    expect(page.get_by_text(re.compile(r"the columns” to “\w+,\w+,label”"))).to_be_visible()


def test_a_file_with_no_more_answers_to_come_goes_straight_to_the_expert(client, visit):
    page = visit("new")
    page.get_by_label("Name").first.fill("letters")
    choose(page, "Answers", "answers.csv", ANSWERS)
    page.get_by_label("No more answers will come").check()
    page.get_by_label("Accuracy to prove").fill("90")
    button(page, "Create project").click()
    expect(page.get_by_role("link", name="Check them")).to_be_visible()
    expect(figure(page, "Spent").locator("small")).to_have_text("10 for 10 answers")


def test_a_project_that_buys_no_answers_finishes_with_its_doubtful_tasks_named(client, visit):
    birds(client, answer_budget=0)
    client.send("birds", [e.Answer("odd", "ann", "wren"), e.Answer("odd", "bob", "finch")])
    page = visit("projects/birds")
    expect(page.get_by_text("unresolved, and no more will be bought")).to_be_visible()
    expect(page.locator(".badge", has_text="Finished")).to_be_visible()
    page.get_by_role("link", name="See them").click()
    expect(rows(page)).to_contain_text(["odd"])


def test_a_file_of_images_addresses_shows_the_images(client, web, visit):
    page = visit("new")
    page.get_by_label("Name").first.fill("icons")
    page.get_by_role("textbox", name="Labels").fill("round, square")
    choose(page, "Tasks", "tasks.csv", f"task,image\nt1,{web.url}/static/icon.svg\n")
    button(page, "Create project").click()
    page.get_by_role("link", name="Tasks").click()
    button(page, "t1").click()
    expect(page.get_by_role("img", name="The task's image")).to_be_visible()
    assert client.settings("icons").labels == ("round", "square")


def test_the_list_and_the_overview_follow_the_project(client, visit):
    birds(client, tasks=10, answer_price=0.25, spend_limit=100)
    page = visit()
    expect(figure(page, "Spent").locator("p")).to_have_text("10 of 100")
    client.send("birds", [e.Answer("new", "ann", "wren")])
    expect(figure(page, "Spent").locator("p")).to_have_text("10.25 of 100")
    page.get_by_role("link", name="birds").click()
    expect(figure(page, "Accuracy proved")).to_contain_text("No audit has checked")
    expect(figure(page, "Tasks done")).to_contain_text("of 11")

    # An update must not take the focus from someone who uses the keyboard.
    button(page, "Labels as CSV").focus()
    client.send("birds", [e.TaskAdd("newer")])
    expect(figure(page, "Tasks done")).to_contain_text("of 12")
    expect(button(page, "Labels as CSV")).to_be_focused()

    button(page, "Pause").click()
    expect(page.locator(".badge", has_text="Paused")).to_be_visible()
    assert client.settings("birds").paused
    button(page, "Resume").click()
    wait_until(lambda: not client.settings("birds").paused)


def test_an_order_is_checked_by_hand_and_its_certificate_downloaded(client, visit):
    birds(client, tasks=12, target_accuracy=0.9, answer_budget=0)
    page = visit("projects/birds")
    page.get_by_role("link", name="Check them").click()
    while not client.status("birds").target.certified:
        if page.locator(".subject h2").count():
            task = page.locator(".subject h2").inner_text()
            page.keyboard.press("12"[int(task[-2:]) % 2])
            expect(page.locator(".subject h2", has_text=task)).to_have_count(0)
        page.wait_for_timeout(20)
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_text("at least 90% of the 12 labels are right")).to_be_visible()
    proof = json.loads(downloaded(page, button(page, "Download the certificate")))
    assert proof["digest"] == client.certificate("birds").digest


def test_saving_settings_changes_only_what_was_edited(client, visit):
    birds(client, tasks=2, max_answers=5)
    before = client.settings("birds")
    page = visit("projects/birds/settings")
    page.get_by_label("Fewest answers").fill("9")
    button(page, "Save changes").click()
    expect(page.locator("main .notice.bad")).to_contain_text("“Fewest answers on a task”")
    page.get_by_label("Fewest answers").fill("")
    page.get_by_role("textbox", name="Labels").fill("finch\ntit")
    button(page, "Save changes").click()
    expect(page.locator("main .notice.bad")).to_have_text(re.compile(r"new ones at the end\.$"))
    page.get_by_role("textbox", name="Labels").fill("finch\nwren")
    page.get_by_label("Most answers on a task").fill("")
    page.get_by_label("Spending limit").fill("1,200.50")
    page.get_by_label("Bench workers").uncheck()
    page.get_by_text("All other settings").click()
    page.get_by_label("dispatch").fill("open")
    page.get_by_label("max_in_flight").fill("30")
    button(page, "Save changes").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    edits = {"max_answers": None, "spend_limit": 1200.5, "screening": False, "dispatch": "open"}
    assert client.settings("birds") == before.changed({**edits, "max_in_flight": 30})


def test_settings_show_no_default_that_a_target_overrules(client, visit):
    birds(client, tasks=2)
    page = visit("projects/birds/settings")
    expect(page.get_by_label("Most expert checks")).to_have_attribute("placeholder", "0")
    page.get_by_label("Accuracy to prove").fill("90")
    button(page, "Save changes").click()
    checks = page.get_by_label("Most expert checks")
    expect(checks).to_have_attribute("placeholder", "crowdd decides")


def test_deleting_needs_the_name(client, visit):
    birds(client, tasks=2)
    page = visit("projects/birds/settings")
    button(page, "Delete…").click()
    page.keyboard.press("Enter")
    expect(page.get_by_text("That is not the project's name")).to_be_visible()
    page.keyboard.type("birds\n")
    expect(page.get_by_text("No projects yet")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()


def test_a_reject_is_resent_once_its_cause_is_mended(client, visit):
    birds(client, tasks=2)
    client.send("birds", [e.Answer("photo-00", "dee", "robin")])
    page = visit("projects/birds")
    page.get_by_role("link", name="See why").click()
    expect(rows(page)).to_contain_text(["robin"])
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("textbox", name="Labels").fill("finch\nwren\nrobin")
    button(page, "Save changes").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    page.get_by_role("link", name="Rejects").click()
    button(page, "Resend all").click()
    expect(page.get_by_text("Nothing is rejected")).to_be_visible()
    assert caught_up(client, "birds").answers == 9


def test_a_concept_shows_its_features_and_its_recommendation(client, visit):
    features = {"eggs": {"cost": 2.5}, "rum": {"cost": 4}, "garlic": {"cost": 1}}
    client.create("cake", {"features": features, "constraints": {"budget": 9}})
    said = {"eggs": "T", "rum": "T", "garlic": "F"}
    client.send("cake", [e.Answer(name, worker, said[name]) for name in said for worker in "abcde"])
    page = visit("projects/cake")
    expect(page.get_by_text("It costs 6.50, within the budget of 9")).to_be_visible()
    expect(page.locator(".columns .badge")).to_have_text(["eggs", "rum"])
    expect(rows(page).filter(has_text="garlic")).to_contain_text("Must be left out")


def test_a_viewer_is_offered_no_change(client, visit):
    birds(client, tasks=2)
    page = visit("projects/birds", role="viewer")
    expect(button(page, "Labels as CSV")).to_be_visible()
    expect(button(page, "Pause").or_(button(page, "Import"))).to_have_count(0)
    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_label("Spending limit")).to_be_disabled()


def test_the_page_says_when_the_server_is_away_and_recovers(client, visit):
    birds(client, tasks=2)
    page = visit("projects/birds")
    expect(figure(page, "Tasks done")).to_contain_text("of 2")
    page.context.set_offline(True)
    expect(page.get_by_text("What you see may be out of date").first).to_be_visible()
    client.send("birds", [e.TaskAdd("new")])
    page.context.set_offline(False)
    expect(figure(page, "Tasks done")).to_contain_text("of 3")
    expect(page.get_by_text("out of date")).to_have_count(0)
