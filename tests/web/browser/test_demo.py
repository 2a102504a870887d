import os
import re
import signal
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.web.browser.projects import figure


@pytest.mark.parametrize("with_server", [True, False])
def test_the_demo_opens_on_running_projects_and_lets_the_visitor_check(
    browse, tmp_path, with_server
):
    env = {**os.environ, "BROWSER": f"{sys.executable} -c pass %s"}
    env |= {} if with_server else {"PATH": str(tmp_path)}
    command = [sys.executable, "-m", "crowdd", "demo", "--web"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            page = browse(demo.stdout.readline().strip())
            birds = page.locator(".project", has_text="birds")
            expect(birds.locator(figure(page, "Spent")).locator("b")).to_have_text(
                re.compile("[1-9]")
            )
            reviews = page.locator(".project", has_text="reviews")
            reviews.get_by_role("link", name="Check them").click(timeout=60_000)
            expect(page.locator(".passage")).to_be_visible()
            page.keyboard.press("1")
            expect(page.get_by_text("1 checked")).to_be_visible()
        finally:
            demo.terminate()
    assert demo.returncode == 128 + signal.SIGTERM
