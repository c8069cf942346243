"""--metrics-file, as Debian's node_exporter and Prometheus read it."""

import contextlib
import http.client
import json
import re
import socket
import urllib.parse
from pathlib import Path

import pytest
from harness import ROOT, run, started, wait_until, weir
from napping import NAP, ask, napping, why

pytestmark = [pytest.mark.live, pytest.mark.host]

RULES = ROOT / "packaging/weir-alerts.yml"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return "%s:%d" % listener.getsockname()


@contextlib.contextmanager
def prometheus():
    """Scrapes the *.prom files of this folder, and yields a function that answers queries."""
    exporter, address = free_address(), free_address()
    targets = [{"targets": [exporter]}]
    job = {"job_name": "node", "scrape_interval": "500ms", "static_configs": targets}
    Path("prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))

    def query(expression):
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            with contextlib.suppress(ConnectionError, json.JSONDecodeError):
                connection.request("GET", "/api/v1/query?query=" + urllib.parse.quote(expression))
                results = json.load(connection.getresponse()).get("data", {}).get("result", [])
                return {row["metric"].get("mechanism"): float(row["value"][1]) for row in results}

    textfiles = ("--collector.disable-defaults", "--collector.textfile")
    with open("servers.log", "w") as log, started(
        "prometheus-node-exporter", *textfiles, "--collector.textfile.directory=.",
        f"--web.listen-address={exporter}", stderr=log,
    ), started(
        "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb",
        f"--web.listen-address={address}", stderr=log,
    ):
        yield query


def test_prometheus_gives_the_count_and_the_mechanism():
    options = ("--switch-output", "300ms", "--metrics-file", "weir.prom")
    with prometheus() as query, napping() as server:
        with why(server, *options, OTEL_SERVICE_NAME='a "napping"\nserver'):
            asked = ask(server, 300, 3) + ask(server, 200, 2)
            wait_until(lambda: query("weir_request_duration_seconds_count") == {None: asked})
            wait_until(lambda: (query("weir_slow_requests_total") or {}).get("sleep") == 5)
            assert query("topk(1, weir_slow_seconds_total)")["sleep"] >= 5 * NAP * 0.99
            assert query("weir_lost_events_total") == {None: 0}
            assert query("node_textfile_scrape_error") == {None: 0}
    text = Path("weir.prom").read_text()
    assert run("promtool", "check", "metrics", input=text).stderr == ""
    assert Path("weir.prom").stat().st_mode & 0o777 == 0o644
    below_a_nap = re.search(r'le="0.134217728"} (\d+)', text)[1]
    assert asked - 10 <= int(below_a_nap) <= asked - 5


def test_the_example_rule_fires_for_the_mechanism_that_takes_the_time():
    labels = 'instance="web1",service="nginx"'
    series = {
        f'weir_slow_seconds_total{{{labels},mechanism="lock"}}': "0+30x30",
        f'weir_slow_seconds_total{{{labels},mechanism="disk"}}': "0+1x30",
        f"weir_request_duration_seconds_sum{{{labels}}}": "0+60x30",
    }
    alert = {
        "exp_labels": {"instance": "web1", "service": "nginx", "mechanism": "lock"},
        "exp_annotations": {"summary": "nginx on web1 loses 50% of its requests' time to lock"},
    }
    moment = {"eval_time": "25m", "alertname": "SlowRequests", "exp_alerts": [alert]}
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "alert_rule_test": [moment],
    }
    Path("test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    run("promtool", "check", "rules", RULES)
    run("promtool", "test", "rules", "test.yml")


@pytest.mark.parametrize(
    "options, reason",
    [
        (("--metrics-file", "missing/weir.prom"), "No such file"),
        (("--metrics-file", "perf.data"), "the recording itself"),
        (("--metrics-file", "weir.prom", "-o", "/dev/null"), "needs a file"),
    ],
)
def test_a_bad_option_is_refused_before_the_command_starts(options, reason):
    result = weir("record", "--window", "%request", *options, "--", "touch", "ran", status=125)
    assert reason in result.stderr and not Path("ran").exists()
