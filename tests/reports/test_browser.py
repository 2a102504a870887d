import csv
import io

import pytest

from crowdd.events import Answer
from crowdd.files.gold import read_gold
from crowdd.reports.page import Price, render_report
from tests.reports.browser import Browser
from tests.reports.pages import LABELS, crowd, engine_of

pytestmark = pytest.mark.slow

ODD = ['=1+1,"x"', "</script><img src=x>", "long" * 40]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    answers, truth = crowd(57, 5, workers=16, skill=0.9)
    answers += [Answer(task, "w1", "cat") for task in ODD]
    path = tmp_path_factory.mktemp("report") / "report.html"
    html = render_report(engine_of(*answers), "x", truth=truth, price=Price(0.05))
    path.write_text(html, "utf-8")
    return path


def column(browser, listing, number):
    cells = f"document.querySelectorAll('#{listing} td:nth-child({number})')"
    return browser.run(f"[...{cells}].map(cell => cell.textContent)")


def click(browser, selector):
    browser.run(f"document.querySelector('{selector}').click()")


def test_any_task_is_found_whole_with_who_voted(browser, report):
    browser.open(report)
    for task in ODD:
        browser.run(f"box = document.querySelector('#tasks input'); box.value = {task!r}")
        browser.run("box.dispatchEvent(new Event('input'))")
        assert column(browser, "tasks", 1) == [task]
        assert column(browser, "tasks", 5)[0].endswith("1 (w1)")
    assert browser.run("document.images.length") == 0


def test_a_table_sorts_and_shows_all_its_rows(browser, report):
    browser.open(report)
    click(browser, "#workers th:nth-child(2) button")
    click(browser, "#workers .more")
    answers = list(map(int, column(browser, "workers", 2)))
    assert len(answers) == 16 and answers == sorted(answers)


def test_the_experts_list_is_saved_and_copied_whole_and_comes_back_as_gold(
    browser, report, tmp_path
):
    browser.open(report)
    browser.run("URL.createObjectURL = (blob) => { window.file = blob; return '#' }")
    browser.run("HTMLAnchorElement.prototype.click = () => {}")
    browser.run("navigator.clipboard.writeText = async (text) => { window.copied = text }")
    click(browser, "#expert .download")
    click(browser, "#expert .copy")
    sheet = browser.run("file.text()")
    tasks = [row["task"] for row in csv.DictReader(io.StringIO(sheet))]
    assert len(tasks) == 60 and "'" + ODD[0] in tasks
    assert [row[0] for row in csv.reader(io.StringIO(browser.run("copied")))] == tasks
    (tmp_path / "gold.csv").write_text(sheet.replace(",\r\n", ",dog\n"))
    names = [*ODD, *(f"t{number}" for number in range(57))]
    gold = read_gold(tmp_path / "gold.csv", names, LABELS, declared=True)
    assert gold.truths == dict.fromkeys(names, "dog")


@pytest.mark.parametrize(("width", "media"), [(390, "screen"), (1200, "screen"), (700, "print")])
def test_no_column_is_off_the_screen_or_the_paper(browser, report, width, media):
    browser.call("Emulation.setEmulatedMedia", media=media)
    browser.open(report, width)
    click(browser, "#tasks .more")
    cells = "[...document.querySelectorAll('td, th, svg')]"
    assert browser.run(f"Math.max(...{cells}.map(e => e.getBoundingClientRect().right))") <= width
    browser.run("dispatchEvent(new Event('beforeprint'))")
    assert len(column(browser, "expert", 1)) == 50
    browser.call("Emulation.setEmulatedMedia", media="")
