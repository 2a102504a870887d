from playwright.sync_api import expect

from crowdd import events as e
from tests.servers import wait_until
from tests.web.browser.projects import IMAGE, PHONE, button, truths, with_requests


def waiting(client, tasks, labels=("finch", "wren")):
    names = [f"t{number}" for number in range(tasks)]
    sent = [e.TaskAdd(name, text=f"About {name}", data={"image": IMAGE}) for name in names]
    sent += [e.Answer(name, "ann", labels[0]) for name in names]
    with_requests(client, {"labels": labels}, sent, tasks)


def press(page, key):
    """Presses a key on the task that shows, waits for it to go, and gives its name."""
    task = page.locator(".subject h2").inner_text()
    page.keyboard.press(key)
    expect(page.get_by_role("heading", name=task, exact=True)).to_have_count(0)
    return task


def test_an_expert_answers_skips_and_undoes_from_the_keyboard(client, visit):
    waiting(client, 4)
    page = visit(role="expert")
    expect(page.get_by_role("img", name="The task's image")).to_be_visible()
    expect(page.get_by_text("0 checked · 4 waiting")).to_be_visible()
    first = press(page, "1")
    wait_until(lambda: truths(client) == {first: "finch"})
    press(page, "u")
    expect(page.get_by_text(f"About {first}")).to_be_visible()
    assert truths(client) == {}
    press(page, "2")
    press(page, "s")
    press(page, "x")
    last = press(page, "1")
    assert truths(client) == {first: "wren", last: "finch"}
    expect(page.get_by_text("2 checked")).to_be_visible()


def test_a_lone_expert_gets_back_to_what_they_skipped(client, visit):
    waiting(client, 2)
    page = visit(role="expert")
    skipped, answered = press(page, "s"), press(page, "1")
    expect(page.get_by_text("You skipped 1 task")).to_be_visible()
    button(page, "Show skipped tasks").click()
    assert press(page, "2") == skipped
    expect(page.get_by_text("The project has finished")).to_be_visible()
    assert truths(client) == {skipped: "wren", answered: "finch"}


def test_the_expert_learns_that_the_project_has_finished(client, visit):
    waiting(client, 1)
    page = visit(role="expert")
    press(page, "1")
    expect(page.get_by_text("The project has finished")).to_be_visible()
    client.send("checks", e.TaskAdd("later"))
    expect(page.get_by_text("Nothing to check right now")).to_be_visible()


def test_a_sitting_loses_no_answer(client, visit):
    waiting(client, 20)
    page = visit(role="expert")
    given = {press(page, "12"[turn % 2]): ("finch", "wren")[turn % 2] for turn in range(20)}
    expect(page.get_by_text("The project has finished")).to_be_visible()
    assert len(given) == 20
    assert truths(client) == given


def test_a_key_that_is_held_down_answers_one_task(client, visit):
    waiting(client, 3)
    page = visit(role="expert")
    expect(page.get_by_text("3 waiting")).to_be_visible()
    page.keyboard.down("1")
    expect(page.get_by_text("1 checked")).to_be_visible()
    page.keyboard.down("1")
    page.keyboard.up("1")
    press(page, "2")
    assert sorted(truths(client).values()) == ["finch", "wren"]


def test_two_experts_never_get_the_same_task(client, visit):
    waiting(client, 6)
    pages = [visit(role="expert")]
    expect(pages[0].locator(".subject")).to_be_visible()
    pages.append(visit(role="expert"))
    seen = [press(page, "1") for _ in range(3) for page in pages]
    assert len(set(seen)) == 6


def test_leaving_gives_the_task_to_an_expert_who_waits(client, visit):
    waiting(client, 1)
    first = visit("projects/checks/expert")
    expect(first.get_by_text("About t0")).to_be_visible()
    second = visit(role="expert", **PHONE)
    expect(second.get_by_text("Nothing to check right now")).to_be_visible()
    first.get_by_role("link", name="Overview").click()
    button(second, "wren").tap()
    wait_until(lambda: truths(client) == {"t0": "wren"})


def test_an_answer_that_was_not_saved_stays_on_the_screen(client, visit):
    waiting(client, 2)
    page = visit(role="expert")
    task = page.locator(".subject h2").inner_text()
    page.context.set_offline(True)
    page.keyboard.press("2")
    expect(page.get_by_text("That was not saved")).to_be_visible()
    page.context.set_offline(False)
    assert press(page, "2") == task
    assert truths(client) == {task: "wren"}


def test_one_of_many_labels_is_found_by_typing(client, visit):
    waiting(client, 2, [*(f"sunbird {number}" for number in range(200)), "bird"])
    page = visit(role="expert")
    expect(page.get_by_label("Find a label")).to_be_focused()
    page.keyboard.type("Bird")
    first = press(page, "Enter")
    page.keyboard.type("sunbird 17")
    second = press(page, "Enter")
    assert truths(client) == {first: "bird", second: "sunbird 17"}
    page.keyboard.press("Alt+u")
    expect(page.get_by_text(f"About {second}")).to_be_visible()
    page.context.set_offline(True)
    page.keyboard.press("Alt+s")
    expect(page.get_by_text("That was not saved")).to_be_in_viewport()
