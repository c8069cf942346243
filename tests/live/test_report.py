"""`weir report` names the cause that was planted, and none where there is none."""

import os
import re

import pytest
from harness import WEIR, Program, Scriptlet, events, run, weir
from stalls import BROKEN, MARKUP, SLOW, WINDOW, record, record_odd_names, report

pytestmark = [pytest.mark.live, pytest.mark.host]

WANDERER = Program("wanderer.c")
WRITE_SIZES = Scriptlet("tests/scriptlets/write_sizes.c")


def text(*options):
    """The report on one line, however it was wrapped."""
    return " ".join(weir("report", *options).stdout.split())


@pytest.mark.parametrize(
    "cause, kind, function, other, words",
    [
        ("function", "on-cpu", "recompress", None, "was running `recompress`."),
        ("faults", "on-cpu", "fill_buffer", None, "% of it in page faults."),
        ("sleep", "blocked", "back_off", None, "in `usleep` under `back_off`, for a timer."),
        ("pipe", "blocked", "fetch_upstream", ("upstream", "answer_slowly"), "`read` under"),
        ("hog", "runnable", "meet_hog", ("hog", "crunch"), "thread `hog`, which was in `crunch`."),
        (
            "mutex",
            "blocked",
            "cache_get",
            ("compactor", "rebuild_index"),
            "was waiting in `pthread_mutex_lock` under `cache_get`, for thread `compactor`, "
            "which was in `rebuild_index` under `compact`.",
        ),
    ],
)
def test_the_first_suspect_is_the_planted_cause(cause, kind, function, other, words):
    truth = record(cause, *WINDOW, *SLOW)
    (study,) = report()["windows"]
    first = study["suspects"][0]

    assert (first["kind"], first["function"]) == (kind, function)
    assert function in first["stack"] and "handle" in first["stack"]
    in_that_state = study["budget"][kind.replace("-", "_") + "_ns"]
    assert truth["stalled_ns"] / 2 < first["excess_ns"] * study["kept"] <= in_that_state
    if other:
        assert (first["cause"]["comm"], first["cause"]["function"]) == other
        assert first["cause"]["tid"] == truth["tid"] and other[1] in first["cause"]["stack"]
    else:
        assert "cause" not in first
    assert words in study["finding"] and text().startswith(study["finding"])

    budget = study["budget"]
    kept = [event["fields"] for event in events("weir:window")]
    assert (study["count"], study["kept"]) == (1000, len(kept))
    assert f"1,000 windows, {len(kept)} kept from 15.0 ms up" in text()
    assert budget["total_ns"] == sum(window["duration_ns"] for window in kept)
    assert budget["total_ns"] == budget["on_cpu_ns"] + budget["runnable_ns"] + budget["blocked_ns"]
    assert sum(group["kept"] for group in study["labels"]) == len(kept)


def test_windows_chosen_at_random_have_no_suspect():
    record("none", *WINDOW)

    (study,) = report("--label", "/cart")["windows"]
    assert study["kept"] > 250 and study["kept"] + study["baseline"]["count"] == 1000
    assert study["suspects"] == [] and study["verdict"] in ("not-slower", "no-cause")

    (study,) = report()["windows"]
    assert (study["kept"], study["suspects"], study["verdict"]) == (1000, [], "no-baseline")
    assert "No window was slower than 60.0 s" in text("--slower-than", "1min")


def test_a_sampler_of_time_says_where_whatever_comes_before_it():
    record("function", *WINDOW, *SLOW, "-e", "page-faults/period=1/,cpu-clock")
    assert report()["windows"][0]["suspects"][0]["function"] == "recompress"

    record("function", *WINDOW, *SLOW, "-e", "page-faults/period=1/")
    assert "record again with -e cpu-clock" in text()


def test_a_threshold_can_be_chosen_after_recording():
    record("sleep", *WINDOW)
    assert report(*SLOW)["windows"][0]["suspects"][0]["function"] == "back_off"


def test_one_slow_window_is_described_but_not_blamed():
    record("function", *WINDOW, "--slowest", "1")
    (study,) = report()["windows"]

    assert (study["suspects"], study["verdict"]) == ([], "too-few-windows")
    assert study["leads"] and "too few windows" in text()


def test_without_waits_it_says_what_is_missing():
    record("sleep", *WINDOW, *SLOW, "--no-off-cpu")
    (study,) = report()["windows"]

    assert study["budget"]["blocked_ns"] is None and study["suspects"] == []
    assert "without --no-off-cpu" in text()


def test_one_window_step_by_step_and_with_odd_names():
    truth = record_odd_names()
    slowest = report()["windows"][0]["slowest"]
    chosen = max(slowest, key=lambda window: window["budget"]["blocked_ns"])
    window = report("--window-id", chosen["id"])["window"]
    own, holder = window["timeline"][:2]

    assert window["parts"][0]["function"] == BROKEN
    assert window["parts"][0]["cause"]["function"] == MARKUP
    assert sum(segment["duration_ns"] for segment in own["segments"]) == window["duration_ns"]
    assert "syscalls:sys_enter_futex" in {record["event"] for record in own["records"]}
    assert holder["tid"] == truth["tid"]

    said = text("--window-id", chosen["id"])
    assert said.startswith(f"Window {chosen['id']}, `{chosen['label']}`, took")
    assert r"under cache;get\nnext 7, woken by thread <b>a;b\nc</b>" in said
    assert "no window 99999" in weir("report", "--window-id", 99999, status=1).stderr


def test_fields_and_histograms_have_their_spread():
    script = "import os\nfor size in range(1, 101): os.write(1, b'x' * size)"
    weir("record", "-e", WRITE_SIZES, "--", "/usr/bin/python3", "-Sc", script)
    said = report()
    (channel,) = [event for event in said["events"] if event["name"] == "bpf:writes"]
    fields = {field.pop("name"): field for field in channel["fields"]}

    assert fields["count"] == dict(min=1, p50=50, p90=90, p99=99, max=100, mean=50.5, sum=5050)
    assert (fields["change"]["min"], fields["change"]["max"]) == (-49, 50)
    assert [(it["name"], it["count"], it["sum"]) for it in said["histograms"]] == [
        ("sizes", 100, 5050)
    ]
    assert "count 1 50 99 100 50.5" in text() and "== sizes: count 100" in text()


@pytest.mark.parametrize(
    "options, why",
    [
        (("-e", "syscalls:sys_enter_getppid"), "No hit of a probe was recorded"),
        (("-e", "cpu-clock", "--sampling", "off"), "the gate may never have opened"),
        (("--window", "getppid"), "No window began and ended"),
        (("--trigger", "getppid"), "until a trigger fires"),
    ],
)
def test_an_empty_recording_says_why(options, why):
    weir("record", *options, "--", "true")
    assert why in text()
    assert "no samples" in weir("export", "--format", "folded").stderr


def test_a_million_samples_show_progress_and_make_a_small_page():
    weir("record", "-g", "-m", "16384", "-e", "syscalls:sys_enter_getppid", WANDERER, 1_000_000)
    shown = run("script", "-qec", f"{WEIR} report --html page.html", "/dev/null").stdout

    samples = re.search(r"summing up ([\d,]+) samples", shown)[1]
    assert f'"samples":{samples.replace(",", "")},' in run("cat", "page.html").stdout
    assert os.path.getsize("page.html") < 10_000_000
    os.remove("perf.data")


def test_losses_are_told_before_the_figures():
    script = f"kill -STOP $PPID; {WANDERER} 5000; kill -CONT $PPID"
    weir("record", "-m", "1", "-e", "syscalls:sys_enter_getppid", "--", "sh", "-c", script)
    said = report()
    event = said["events"][0]

    assert said["lost"] == event["lost"] > 0 and event["samples"] + event["lost"] in (5000, 5001)
    assert f"Lost events: {event['lost']:,}," in text().partition("==")[0]


def test_mistakes_are_refused_and_destroy_nothing():
    weir("record", "-e", "cpu-clock", "--", "true")
    before = os.stat("perf.data")

    assert "recording itself" in weir("report", "--html", "perf.data", status=2).stderr
    assert "exclude" in weir("report", "--json", "--html", "page.html", status=2).stderr
    assert "has no windows" in weir("report", "--html", "page.html", *SLOW, status=1).stderr
    assert "needs a --format" in weir("export", status=2).stderr
    assert "it has cpu-clock" in weir("export", "--format=pprof", "-e", "x", status=1).stderr
    assert "No space" in weir("report", "--html", "/dev/full", status=1).stderr
    assert os.listdir() == ["perf.data"] and os.stat("perf.data").st_size == before.st_size
