"""The page on a server's requests: exploring it, sending it on, and reading it on a phone."""

import json
import re
import shlex
import signal
from urllib.parse import quote

import pytest
import servers
from browser import Page, address_of, chromium
from harness import ROOT, Program, run, weir
from watching import watching

pytestmark = [pytest.mark.live, pytest.mark.host]

TROUBLES = Program("troubles.c")
HELD, NAP, CHILD = "GET /busy-holder", "GET /nap", "GET /child"
ODD_FILE = "it's a $file"


def report(*options):
    return json.loads(weir("report", "--json", *options).stdout)


def record_requests(server):
    """Three causes, one after the other."""
    why = ("why", "-p", server.pid, "--slower-than", "40ms")
    with watching(*why), server.connect() as client:
        for path in ["/busy-holder"] * 4 + ["/nap"] * 4 + ["/child"] * 4:
            for each in ["/usual"] * 8 + [path]:
                client.ask(each)


def record_oddities(server):
    """Two kinds of window, one that never ends, a channel, and losses."""
    record = ("record", "-p", server.pid, "-o", ODD_FILE, "-m", 4, "--call-graph", "fp")
    windows = ("--window", f"{TROUBLES}:handle", "--window", f"{TROUBLES}:begin")
    channel = ("-e", ROOT / "examples/big_writes.c", "--set", "at_least=1")
    with server.connect() as holder, server.connect() as client:
        with watching(*record, *windows, *channel) as watch:
            client.ask("/nap")
            holder.ask("/begin")
            client.send("/look-up")
            holder.ask("/nap")
            watch.process.send_signal(signal.SIGSTOP)
            for _ in range(1000):
                holder.ask("/usual")
            watch.process.send_signal(signal.SIGCONT)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("choices")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        with servers.application(TROUBLES) as server:
            record_requests(server)
            record_oddities(server)
        weir("report", "--html", "page.html")
        weir("report", "-i", ODD_FILE, "--html", "odd.html")
        url, study = address_of("page.html"), report("--top", 1000)["windows"][0]
    with chromium() as browser:
        yield Page(browser, url, study), folder


@pytest.fixture
def page(opened, monkeypatch):
    page, folder = opened
    monkeypatch.chdir(folder)
    page.open(page.url)
    yield page
    assert page.browser.get_log("browser") == []


def listed(page):
    return [int(text) for text in page.texts(".windows td:first-child")]


def selected(page):
    (text,) = page.texts('tr[aria-selected="true"] td:first-child')
    return int(text)


def ids_of(page, label):
    return [each["id"] for each in page.study["slowest"] if each["label"] == label]


def frames(page):
    return set(page.texts(".study .flame .frame"))


def test_each_cause_is_told_with_the_requests_that_it_slowed(page):
    for function, label in (("look_up", HELD), ("nap", NAP), ("run_child", CHILD)):
        (told,) = [each for each in page.study["finding"].split(" Another ") if label in each]
        assert f"`{function}`" in told and told.endswith(f"in 4 of them, serving `{label}`).")


def test_a_label_narrows_the_list_the_graph_and_the_timeline(page):
    assert {"rebuild", "nap"} <= frames(page) and len(listed(page)) == page.study["kept"]
    page.one(".labels button", NAP).click()

    assert listed(page) == ids_of(page, NAP) and len(listed(page)) == 4
    assert "nap" in frames(page) and "rebuild" not in frames(page)
    assert page.one(".detail .finding").text.startswith(f"Request {listed(page)[0]}, {NAP},")
    assert page.browser.current_url.endswith(f"#label={quote(NAP, safe='')}")
    assert len(page.all(".dot:not(.out)")) == 4

    page.browser.back()
    assert len(listed(page)) == page.study["kept"]


def test_a_suspect_narrows_them_to_its_chain(page):
    card = next(each for each in page.all(".study > .suspect") if "look_up" in each.text)
    steps = [each.text for each in card.find_elements("css selector", ".chain li")]
    assert "lock" in steps[0] and "helper" in steps[1] and "rebuild" in steps[1]
    card.find_element("css selector", "button").click()

    assert listed(page) == ids_of(page, HELD)
    assert {"look_up", "rebuild"} <= frames(page) and "nap" not in frames(page)
    assert any(text.startswith("lock") for text in page.texts(".path .frame"))
    names = page.texts(".names div")
    # A helper that had to wait for a CPU is the third step too.
    assert names[0] == "the request" and any(re.match("23?helper", name) for name in names)
    assert page.texts(".names .own")[1].startswith("1troubles") and page.all(".lane .stretch")

    page.one(".chosen button").click()
    assert len(listed(page)) == page.study["kept"]


def test_a_chain_crosses_into_another_process(page):
    page.open(f"{page.url}#label={quote(CHILD)}")
    pids = re.findall(r"pid (\d+)", page.one(".detail .chain").text)
    assert pids[0] != pids[1] and f"pid {pids[1]}" in "".join(page.texts(".names div"))
    assert "crunch" in frames(page)


def test_ranges_of_time_and_of_duration_narrow_them(page):
    def ends(key):
        return map(int, re.search(rf"{key}=(\d+)-(\d+)", page.browser.current_url).groups())

    in_turn = [each["id"] for each in sorted(page.study["slowest"], key=lambda it: it["start_ns"])]
    page.drag(page.one(".over-time"), 0.5, 0.99)
    later = sorted(in_turn.index(each) for each in listed(page))
    assert 0 < later[0] and later == list(range(later[0], later[-1] + 1))
    page.browser.refresh()
    assert len(listed(page)) == len(later) and page.one(".over-time .range").is_displayed()

    page.one(".chosen button").click()
    page.all(".bucket.slow")[-1].click()
    low, high = ends("duration")
    within = [each["id"] for each in page.study["slowest"] if low <= each["duration_ns"] <= high]
    assert listed(page) == within != []


def test_the_address_holds_the_chosen_request(page):
    page.all(".windows tbody tr")[2].click()
    chosen = page.study["slowest"][2]["id"]
    assert page.browser.current_url.endswith(f"#window={chosen}")
    page.open(page.browser.current_url)
    assert selected(page) == chosen
    assert page.one(".detail .finding").text.startswith(f"Request {chosen},")

    page.browser.get(f"{page.url}#window={listed(page)[-1]}")
    assert selected(page) == listed(page)[-1]
    page.open(f"{page.url}#window=987654321&time=x&label=%")
    assert "weir report --window-id 987654321" in page.one(".chosen").text


def test_a_page_says_what_it_was_narrowed_to(page):
    assert page.all(".notice") == []
    weir("report", "--html", "label.html", "--label", NAP)
    page.open(address_of("label.html"))
    assert page.one(".notice").text.startswith(f"Made with --label '{NAP}'")

    last = page.study["slowest"][-1]["id"]
    weir("report", "--html", "one.html", "--window-id", last)
    page.open(address_of("one.html"))
    assert f"--window-id {last}" in page.one(".notice").text and selected(page) == last


def test_a_usual_request_has_one_figure(page):
    typical = re.search(r"a typical (\S+\s\w+)", page.one(".finding").text)[1]
    row = page.texts(".budget tr:last-child td")
    assert [row[0], row[1].split()] == ["typical", typical.split()]
    assert "p50" not in page.one(".study").text


@pytest.mark.usefixtures("page")
def test_a_threshold_that_finds_nothing_is_no_dead_end():
    assert "--slower-than 1.00ms needs a new recording" in report("--slower-than", "1ms")["finding"]
    assert "new recording" not in report("--slower-than", "50ms")["finding"]
    advice = report("--slower-than", "1h")["finding"]
    assert report(*re.search(r"report with (\S+) (\S+)\.$", advice).groups())["windows"][0]["kept"]


def test_losses_kinds_of_window_and_a_channels_records(page):
    page.open(address_of("odd.html"))
    odd = report("-i", ODD_FILE)
    assert "Lost events" in page.one(".caveat").text and len(page.all(".study")) == 2
    assert any("(incomplete)" in text for text in page.texts(".windows td"))
    assert shlex.split(page.one(".recording .command").text) == odd["command"]
    channel = next(each for each in page.all(".event") if each.text.startswith("bpf:big_w"))
    assert re.search(r"thread bytes fd comm\ntroubles \d+ \d+ troubles", channel.text)

    other = odd["windows"][1]["slowest"][0]["id"]
    page.open(f"{address_of('odd.html')}#window={other}")
    assert page.texts('tr[aria-selected="true"] td:first-child')[1] == str(other)


def test_frames_without_names_say_how_to_get_them(page):
    run("strip", "-o", "bare", Program("stalling_server.c"))
    weir("record", "-g", "-o", "bare.data", "--", "./bare", "none")
    weir("report", "-i", "bare.data", "--html", "bare.html")
    page.open(address_of("bare.html"))
    next(each for each in page.all(".frame") if each.text.startswith("[bare+")).click()
    assert "-dbgsym package of" in page.status(".graph")


@pytest.mark.parametrize("width", [390, 640, 1300])
def test_it_fits_the_screen(page, width):
    metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    for name in ("page.html", "odd.html"):
        page.open(address_of(name))
        for button in page.all(".event > button"):
            button.click()
        assert page.one("html").get_property("scrollWidth") <= width
        assert page.one(".windows tbody tr").size["height"] < 30
        assert page.one(".windows tbody td").is_displayed()
        assert page.one(".functions td.text").size["width"] > 150
    page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
