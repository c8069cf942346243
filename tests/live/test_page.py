"""The HTML report, used in a real browser."""

import pytest
from browser import Page, address_of, chromium
from harness import weir
from stalls import MARKUP, record_odd_names, report

pytestmark = [pytest.mark.live, pytest.mark.host]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("page"))
        record_odd_names()
        weir("report", "--html", "page.html")
        url, study = address_of("page.html"), report()["windows"][0]
    with chromium() as browser:
        yield Page(browser, url, study)


@pytest.fixture
def page(opened):
    opened.browser.get(opened.url)
    yield opened
    assert opened.browser.get_log("browser") == []


def test_the_finding_comes_first_with_names_as_text(page):
    finding = page.one("main p")

    assert finding.text.replace("µs", "us") == page.study["finding"].replace("`", "")
    assert MARKUP in finding.text and r"<b>a;b\nc</b>" in finding.text
    assert page.all("img") == [] and len(page.all("script")) == 2
    assert page.browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert page.all(".bucket.slow") and page.all(".bucket.usual")


def test_flame_graphs_switch_zoom_and_search(page):
    def names():
        return page.texts(".flame .frame")

    assert {"pthread_mutex_lock", MARKUP} <= set(names())
    page.one("button", "Baseline").click()
    # A usual window takes the lock too, but has no holder to wait for.
    assert "render_reply" in names() and MARKUP not in names()

    whole = page.one(".frames").size["width"]
    page.one(".flame .frame", "parse_request").click()
    assert page.one(".flame .frame", "parse_request").size["width"] == pytest.approx(whole, abs=2)
    assert "render_reply" not in names()
    page.one("button", "Reset zoom").click()
    assert "render_reply" in names()

    page.one("button", "Difference").click()
    page.press("/", "MUTEX_LOCK")
    assert page.one(".frame.match.more").text == "pthread_mutex_lock"
    budget = page.study["budget"]
    matched = float(page.one(".matched").text.split("%")[0])
    assert 100 * budget["blocked_ns"] / budget["total_ns"] - 0.1 < matched < 100


def test_the_keyboard_reaches_frames_windows_and_steps(page):
    page.press("/", "TAB", "TAB", "DOWN")
    assert page.status(".graph").startswith("blocked: ")
    page.press("RIGHT", "ENTER")
    assert "blocked" not in page.texts(".flame .frame")
    page.press("ESCAPE")
    assert page.status(".graph").startswith("one window: ")

    page.press("TAB", "DOWN")
    assert page.one(".detail .finding").text.startswith(f"Window {page.study['slowest'][1]['id']},")
    page.press("TAB")
    longest = page.status(".detail")
    page.press("LEFT")
    assert page.status(".detail") != longest


def test_a_chosen_window_shows_its_threads_wakeups_and_records(page):
    blocked = [window["budget"]["blocked_ns"] for window in page.study["slowest"]]
    page.all(".windows tbody tr")[blocked.index(max(blocked))].click()

    max(page.all(".lane .blocked"), key=lambda shape: shape.size["width"]).click()
    assert "blocked, woken by <b>a;b" in page.status(".detail")
    max(page.all(".lane .on-cpu"), key=lambda shape: shape.size["width"]).click()
    assert MARKUP in page.status(".detail")
    page.one(".record").click()
    assert "syscalls:sys_enter_futex" in page.status(".detail")
    assert page.all(".wakeup.up")


def test_light_and_dark_follow_the_system_and_the_button(page):
    def is_dark():
        color = page.one("body").value_of_css_property("background-color")
        return int(color.split("(")[1].split(",")[0]) < 128

    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        page.browser.refresh()
        assert is_dark() == (scheme == "dark")
    page.one("#theme").click()
    assert is_dark()


def test_a_profile_opens_on_request(page):
    page.one("button", "Show its profile").click()
    assert MARKUP in page.one(".event .functions").text
    assert page.one(".event .frame", MARKUP)
    assert page.browser.switch_to.active_element.text == "Hide its profile"
    page.press("ENTER")
    assert MARKUP not in page.texts(".event:first-of-type .frame")
    assert page.one("button", "Show its profile").get_attribute("aria-expanded") == "false"


def test_a_functions_row_opens_its_callers(page):
    page.one("button", "Show its profile").click()
    page.one(".functions button", "parse_request").click()
    assert page.texts(".callers .frame")[:2] == ["parse_request", "handle"]
    page.one(".functions button", "parse_request").click()
    assert page.all(".callers .frame") == []


def test_a_search_finds_the_holder_and_frames_that_are_left_out(page):
    def matched(text):
        page.one(".graph input").clear()
        page.one(".graph input").send_keys(text)
        return float(page.one(".matched").text.split("%")[0])

    assert matched("onerror") > 0 and matched("onerror ") == matched("onerror")
    page.press("ENTER")
    assert page.status(".graph").startswith(f"{MARKUP}: ")
    assert "__libc_start_main" not in page.texts(".flame .frame")
    assert matched("__libc_start_main") >= matched("handle") > 0


def test_a_zoom_outlasts_the_view_and_a_reset_returns_to_the_top(page):
    whole = page.one(".frames").size["width"]
    assert not page.one(".legend").is_displayed()
    page.one(".flame .frame", "pthread_mutex_lock").click()
    page.one("button", "Baseline").click()
    page.one("button", "Difference").click()
    assert page.status(".graph").startswith("pthread_mutex_lock: ")
    assert page.one(".frame.current").size["width"] == pytest.approx(whole, abs=20)
    assert "more than in the baseline" in page.one(".legend").text

    page.browser.execute_script("arguments[0].style.maxHeight = '60px'", page.one(".flame"))
    page.one(".graph input").send_keys("onerror")
    page.press("ENTER")
    assert page.one(".flame").get_property("scrollTop") > 0
    page.one("button", "Reset zoom").click()
    assert page.one(".flame").get_property("scrollTop") == 0


def test_the_chosen_row_is_never_under_the_header(page):
    page.one(".windows tbody tr").click()
    page.press("END")
    for _ in page.all(".windows tbody tr"):
        page.press("UP")
        row, header = page.one('tr[aria-selected="true"]').rect, page.one(".windows th").rect
        assert row["y"] >= header["y"] + header["height"] - 1
