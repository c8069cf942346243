"""--otlp and export --format otlp, against a receiver that answers as it is told to."""

import contextlib
import http.server
import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest
from harness import debian13, run, wait_until, weir
from napping import NAP, ask, napping, parts, why
from servers import handled_by

pytestmark = [pytest.mark.live, pytest.mark.host]

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
SECRET = "hunter2hunter2"
OK = (200, {}, b"")


class Receiver(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((time.monotonic(), self.path, self.headers, body))
        status, headers, answer = self.server.answers.pop(0) if self.server.answers else OK
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(answer)}.items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def receiving(*answers):
    with handled_by(Receiver) as receiver:
        receiver.posts, receiver.answers = [], list(answers)
        yield receiver


def decode(body):
    """A request as protoc reads it by the official schema, with each field a list."""
    schema = debian13("unpack", "opentelemetry-proto") / "usr/include"
    message = "opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest"
    source = "opentelemetry/proto/collector/trace/v1/trace_service.proto"
    result = run("protoc", "-I", schema, f"--decode={message}", source, input=body, encoding=None)
    assert result.stderr == b""
    nesting = [{}]
    for line in result.stdout.decode().splitlines():
        name, _, value = line.strip().replace(" {", ": {", line.endswith("{")).partition(": ")
        assert not name.isdigit(), "a field that the schema lacks"
        if name == "}":
            nesting.pop()
            continue
        if value.startswith('"'):
            value = value[1:-1].encode().decode("unicode_escape").encode("latin-1")
        nesting[-1].setdefault(name, []).append({} if value == "{" else value)
        if value == "{":
            nesting.append(nesting[-1][name][-1])
    return nesting[0]


def attributes(owner):
    pairs = owner.get("attributes", [])
    return {pair["key"][0].decode(): [*pair["value"][0].values()][0][0] for pair in pairs}


@pytest.mark.extra
def test_a_slow_request_joins_the_clients_trace_with_its_steps():
    variables = {"OTEL_SERVICE_NAME": "shop", "OTEL_RESOURCE_ATTRIBUTES": "zone=eu%2C1"}
    with receiving() as receiver, napping() as server:
        with why(server, "--otlp", receiver.url, **variables):
            ask(server, 50, 0)
            began = time.time_ns()
            ask(server, 0, 1, {"traceparent": f"00-{TRACE}-{PARENT}-01"})
            ended = time.time_ns()
            ask(server, 0, 1, {"traceparent": f"00-{TRACE}-{PARENT[1:]}-01"})
    ((_, _, _, body),) = receiver.posts
    (group,) = decode(body)["resource_spans"]
    resource = attributes(group["resource"][0])
    assert (resource["service.name"], resource["zone"]) == (b"shop", b"eu,1")
    spans = group["scope_spans"][0]["spans"]
    joined, fresh = [span for span in spans if span["name"] == [b"GET /nap"]]
    assert (joined["trace_id"][0].hex(), joined["parent_span_id"][0].hex()) == (TRACE, PARENT)
    assert fresh["trace_id"][0].hex() not in (TRACE, "0" * 32) and "parent_span_id" not in fresh
    assert len({span["span_id"][0] for span in spans}) == len(spans)

    def times(span):
        return int(span["start_time_unix_nano"][0]), int(span["end_time_unix_nano"][0])

    start, end = times(joined)
    assert began - 5e6 < start < end - NAP * 1e9 < ended
    assert b"take_nap" in attributes(joined)["weir.finding"]
    steps = [span for span in spans if span.get("parent_span_id") == joined["span_id"]]
    (nap,) = [step for step in steps if attributes(step)["weir.mechanism"] == b"sleep"]
    assert nap["trace_id"] == joined["trace_id"] and b"take_nap" in nap["name"][0]
    assert start <= times(nap)[0] <= times(nap)[1] - NAP * 0.99e9 and times(nap)[1] <= end


def test_it_retries_when_asked_to_and_posts_what_export_writes():
    headers = {"OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{SECRET}, tenant = 7"}
    with receiving((503, {"Retry-After": 1}, b""), (429, {}, b"")) as receiver, napping() as server:
        options = ("-v", "--switch-output=signal", "--otlp", receiver.url)
        with why(server, *options, **headers) as watcher:
            ask(server, 20, 1, {"traceparent": f"00-{TRACE}-{PARENT}-01"})
            watcher.send_signal(signal.SIGUSR2)
            wait_until(lambda: len(receiver.posts) == 3)
    times, paths, heads, bodies = zip(*receiver.posts)
    assert times[1] - times[0] >= 1 and set(paths) == {"/v1/traces"}
    assert (heads[2]["authorization"], heads[2]["tenant"]) == (f"Bearer {SECRET}", "7")
    assert heads[2]["Content-Type"] == "application/x-protobuf"
    weir("export", "--format", "otlp", "-i", parts()[0], "-o", "spans")
    assert set(bodies) == {Path("spans").read_bytes()} and bytes.fromhex(TRACE) in bodies[0]
    assert "did not reach" not in Path("err").read_text()
    assert run("grep", "-rl", SECRET, ".", status=1).stdout == ""


@pytest.mark.parametrize(
    "answer, complaint, are_all_dropped",
    [
        ((200, {}, b"\n\x12\x08\x01\x12\x0e" + SECRET.encode()), "rejects spans", False),
        ((400, {}, SECRET.encode()), "status 400", True),
        ((307, {"Location": "/elsewhere"}, b""), "status 307", True),
        ((200, {}, b"<html>Welcome</html>"), "not OTLP", True),
        ((200, {}, bytes(1 << 20)), "too long", True),
    ],
    ids=["partial", "refused", "redirected", "nonsense", "endless"],
)
def test_what_is_not_taken_is_counted_and_not_sent_again(answer, complaint, are_all_dropped):
    headers = {"OTEL_EXPORTER_OTLP_HEADERS": f"key={SECRET}"}
    with receiving(answer) as receiver, napping() as server:
        with why(server, "--otlp", receiver.url, "--metrics-file", "weir.prom", **headers):
            ask(server, 20, 1)
    said = Path("err").read_text()
    dropped, spans = map(int, re.search(r"(\d+) of (\d+) spans did not reach", said).groups())
    assert complaint in said and SECRET not in said and len(receiver.posts) == 1
    assert spans > 1 and dropped == (spans if are_all_dropped else 1)
    assert f"weir_dropped_spans_total {dropped}\n" in Path("weir.prom").read_text()


def test_a_collector_that_never_answers_holds_nothing_up():
    with socket.create_server(("127.0.0.1", 0)) as deaf, napping() as server:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with why(server, "--json", "--switch-output=signal", "--otlp", url) as watcher:
            for count in range(1, 4):
                ask(server, 20, 1)
                watcher.send_signal(signal.SIGUSR2)
                wait_until(lambda: Path("out").read_text().count("\n") == count)
    assert re.search(r"\b(\d+) of \1 spans did not reach", Path("err").read_text())


@pytest.mark.parametrize(
    "url, headers, reason",
    [
        ("localhost:4318", "", "is not a URL"),
        (f"http://me:{SECRET}@127.0.0.1:1", "", "no user, password or query"),
        ("http://127.0.0.1:1", f"a=b,{SECRET}", "item 2 is not NAME=VALUE"),
        ("http://127.0.0.1:1", f"a={SECRET}%0D%0Ab: c", "control character"),
    ],
)
def test_a_bad_setting_is_refused_without_repeating_a_secret(url, headers, reason):
    environment = {"PATH": os.environ["PATH"], "OTEL_EXPORTER_OTLP_HEADERS": headers}
    said = weir("why", "--otlp", url, "--", "touch", "ran", env=environment, status=125).stderr
    assert reason in said and SECRET not in said and not Path("ran").exists()
