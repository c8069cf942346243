"""Headless Chromium, for the tests of the page and of the Perfetto export."""

import contextlib
import os
import shutil
import tempfile

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,1000"
).split()


class Page:
    def __init__(self, browser, url, study):
        self.browser, self.url, self.study = browser, url, study

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def one(self, selector, text=None):
        return self.all(selector)[self.texts(selector).index(text) if text else 0]

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((it) => it.textContent)"
        return self.browser.execute_script(script, selector)

    def press(self, *keys):
        press(self.browser, *keys)

    def open(self, address):
        self.browser.get("about:blank")
        self.browser.get(address)

    def drag(self, chart, start, end):
        """Across a chart, between two shares of its width."""
        from selenium.webdriver import ActionChains

        width = chart.size["width"]
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", chart)
        moves = ActionChains(self.browser, duration=0)
        moves.move_to_element_with_offset(chart, int((start - 0.5) * width), -46).click_and_hold()
        moves.move_by_offset(int((end - start) * width), 0).release().perform()

    def status(self, part):
        return self.one(f"{part} .status").text


def address_of(path):
    return f"file://{os.path.abspath(path)}"


@contextlib.contextmanager
def chromium():
    # Not at the top: the guests collect every test, and would pay for it.
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with tempfile.TemporaryDirectory() as profile:
        for flag in FLAGS + [f"--user-data-dir={profile}"] + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        service = Service(shutil.which("chromedriver"))
        with webdriver.Chrome(service=service, options=options) as browser:
            yield browser


def press(browser, *keys):
    """Types each text, or presses the key of that name, such as "TAB"."""
    from selenium.webdriver import ActionChains, Keys

    ActionChains(browser).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()
