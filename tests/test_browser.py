"""The dashboard in real Chromium, on a real server."""

import csv
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from campaigning import COUPON, names

import incentiva as inc

playwright = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright")
for module in ("fastapi", "httpx"):
    pytest.importorskip(module, reason=f"the browser tests need {module}, and the extra `serve`")
if not (CHROMIUM := shutil.which("chromium") or shutil.which("chromium-browser")):
    pytest.skip("the browser tests need chromium on the PATH", allow_module_level=True)

from serving import Server  # noqa: E402

expect = playwright.expect
PATIENCE = 90_000
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
UNLABELLED = """[...document.querySelectorAll("input, select")].some(
    each => each.checkVisibility() && !each.labels.length)"""


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)


class Keyboard:
    """Someone with a narrow screen and no mouse. Each page that they reach is checked."""

    def __init__(self, browser, url, token):
        self.page, self.url = browser.new_page(viewport={"width": 360, "height": 700}), url
        self.errors, self.requests = [], []
        self.page.set_default_timeout(PATIENCE)
        self.page.on("console", lambda message: self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(url)
        self.type("Token", token)
        self.go("Sign in")

    def tab_to(self, target):
        handle = target.element_handle()
        for _ in range(60):
            if handle.evaluate("each => each === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {target}")

    def control(self, name):
        return self.page.locator("a, button").filter(has_text=re.compile(f"^{re.escape(name)}")).first

    def press(self, name):
        self.tab_to(self.control(name))
        self.page.keyboard.press("Enter")

    def go(self, *path):
        for name in path:
            with self.page.expect_navigation():
                self.press(name)
            assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.page.url
            assert not self.page.evaluate(UNLABELLED) and self.page.locator("h1").count() == 1

    def type(self, label, text):
        self.tab_to(self.page.get_by_label(label))
        self.page.keyboard.type(text)

    def choose(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.tab_to(self.page.locator("[type=file]"))
            self.page.keyboard.press("Space")
        chooser.value.set_files(path)

    def download(self, name):
        with self.page.expect_download() as download:
            self.press(name)
        with open(download.value.path(), encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)

    def leave(self, refusals=0):
        """Chromium notes each page that says that a form was refused."""
        self.page.close()
        assert len(self.errors) == refusals and all("status of 422" in each for each in self.errors), (
            self.errors
        )
        assert [each for each in self.requests if not each.startswith(f"{self.url}/")] == []


def test_a_whole_week_from_the_keyboard_on_a_phone(browser, tmp_path):
    settings = COUPON | {"horizon": 1000, "budget": 5000, "title": "Coupons" * 12}
    campaign = inc.Campaign.init(settings, tmp_path / "shop.db")
    for name, people in (("people", names(200)), ("buyers", [*names(50), "stranger"])):
        (tmp_path / f"{name}.csv").write_text("\n".join(["person", *people]))
    with Server(tmp_path / "shop.db", tmp_path) as server:
        you = Keyboard(browser, server.url, server.token)
        you.page.keyboard.press("Tab")
        expect(you.control("Skip to the content")).to_be_in_viewport()
        you.page.keyboard.press("Enter")
        expect(you.page.locator("main")).to_be_focused()

        you.go("Upload the first list")
        you.choose(tmp_path / "people.csv")
        you.type("Name of the batch", "week-1")
        you.go("Check the list", "Make the offers")
        assert [row["payment_buy"] for row in you.download("Download as CSV")] == ["5.00"] * 200

        you.go("Upload outcomes")
        you.choose(tmp_path / "buyers.csv")
        you.type("What did they choose?", "Everyone in the file chose b")
        you.go("Check the outcomes")
        expect(you.page.get_by_role("alert")).to_be_focused()
        you.sees("person 'stranger' is not in batch 'week-1'")
        you.type("Leave out people", " ")
        you.go("Check the outcomes", "Record the outcomes", "Close the batch")
        you.type("They chose no", " ")
        you.go("Review", "Close the batch", "Go to payouts", "Prepare the next payout", "Make the payout")
        assert [row["person"] for row in you.download("CSV")] == names(50)

        you.go("Controls")
        you.type("New budget", "4000")
        you.go("Review the new budget", "Change the budget", "Pause", "Pause the campaign", "People")
        you.type("Their id", "p7")
        you.go("Look up", "Why")
        you.sees("They chose buy, and earned 5.00")
        you.go("Results")
        you.sees("250.00 spent of 4,000.00")
        you.go("Sign out")
        you.leave(refusals=1)
    assert [campaign.status()[key] for key in ("state", "open", "paid_out")] == ["paused", 0, 250]


def test_the_demo_is_live_without_moving_focus_or_scroll_and_stops_cleanly(browser, tmp_path):
    command, variables = [sys.executable, "-m", "incentiva", "demo"], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as demo:
        try:
            said = "".join(demo.stdout.readline() for _ in range(6))
            url, (_, token) = re.search(r"http://127\.0\.0\.1:\d+", said)[0], re.findall(r"inc_\w+", said)
            you = Keyboard(browser, url, token)
            you.sees("The offers have made money")
            you.tab_to(link := you.control("region"))
            top, count = link.bounding_box()["y"], you.page.get_by_text("offers, the latest on")
            expect(count).not_to_have_text(count.inner_text())
            expect(link).to_be_focused()
            assert link.bounding_box()["y"] == pytest.approx(top, abs=2)
            you.go("region")
            you.sees("Who got the money, by region")
            you.leave()
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.communicate(timeout=60)[0] == "The demo has stopped.\n"
    assert demo.returncode == 0 and not list(tmp_path.glob("incentiva-*"))
