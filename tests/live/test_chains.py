"""A request is followed through proxies, event loops, pools and queues, on real servers."""

import contextlib
import select
import time

import pytest
import servers
from staging import NOISE, causes, mechanisms, report_on, step_of
from watching import watching

pytestmark = [pytest.mark.live, pytest.mark.host]


def why(*targets, options=("--slower-than", "60ms")):
    return watching("why", "-p", ",".join(str(each.pid) for each in targets), *options)


def test_from_an_http_request_to_the_redis_command_that_stalled(monkeypatch):
    def load():
        with proxy.connect() as client:
            for count in range(60):
                client.ask("/EXISTS/a" if count % 15 else "/KEYS/*a*a*a*a*z")

    with servers.redis() as redis:
        redis.ask(f"DEBUG POPULATE 200000 {'a' * 24}")
        monkeypatch.setenv("REDIS", str(redis.address))
        with servers.gunicorn(app="middle:app") as app:
            site = f"location / {{ proxy_pass http://127.0.0.1:{app.address}; }}"
            with servers.nginx(site) as proxy:
                with why(proxy, app, redis):
                    load()
                through = causes(report_on("GET *"))[0]
                with why(proxy) as outer:
                    load()
                worker = app.family()[1]

    assert mechanisms(through) == ["peer", "peer", "code"]
    assert [step["detail"]["port"] for step in through["chain"][:2]] == [app.address, redis.address]
    assert [step["function"] for step in through["chain"][1:3]] == ["ask_redis", "keysCommand"]
    assert "serving `KEYS`" in through["summary"]

    at_the_door = causes(outer.report)[0]
    assert mechanisms(at_the_door) == ["peer"]
    assert at_the_door["chain"][0]["detail"]["pid"] == worker
    assert f"127.0.0.1:{app.address}" in outer.report["finding"]
    assert f"-p {worker}" in at_the_door["advice"] and f"-p {worker}" in outer.stdout


@pytest.fixture
def loop():
    with servers.application("node", servers.APPS / "loop.js") as server:
        yield server


def serve_others_meanwhile(server, path):
    """The report on a few requests for PATH, during most of which the loop is busy with others."""
    with why(server), server.connect() as slow, server.connect() as quick:
        for _ in range(4):
            slow.send(path)
            until = time.monotonic() + 0.07
            while time.monotonic() < until:
                quick.ask("/quick")
            slow.finish()
    return report_on(f"GET /{path.split('/')[1]}*")


def test_a_timer_is_no_attempt_at_the_pool_that_is_called_after_it(loop):
    with why(loop), loop.connect() as client:
        for path in (["/quick"] * 5 + ["/late"]) * 4:
            client.ask(path)
    assert mechanisms(causes(report_on("GET /late"))[0]) == ["sleep"]


@pytest.mark.parametrize("route, mechanism", [("timer", "sleep"), ("peer", "peer")])
def test_asyncio_does_not_wait_in_the_function_that_started_it(route, mechanism):
    with servers.application("/usr/bin/python3", servers.APPS / "loop.py") as server:
        with servers.gunicorn() as backend, why(server), server.connect() as client:
            for path in (["/quick"] * 5 + [f"/{route}/{backend.address}"]) * 4:
                client.ask(path)
    cause = causes(report_on(f"GET /{route}*"))[0]
    assert mechanisms(cause) == [mechanism] and "<module>" not in cause["summary"]


def test_a_loop_that_serves_others_is_not_why_a_peer_was_slow(loop):
    with servers.gunicorn() as backend:
        report = serve_others_meanwhile(loop, f"/peer/{backend.address}")
    assert [mechanisms(each) for each in causes(report)] == [["peer"]]


def test_nor_why_a_timer_or_the_pool_was(loop):
    assert mechanisms(causes(serve_others_meanwhile(loop, "/timer"))[0]) == ["sleep"]

    report = serve_others_meanwhile(loop, "/pool")
    worker = step_of(causes(report)[0], "code")
    assert worker["tid"] != loop.pid and "bystander" not in report["finding"]


def test_nor_is_a_loop_that_has_no_pause_for_long(loop):
    options = ("--slower-than", "100ms", "--baseline", 0)
    with why(loop, options=options), loop.connect() as slow, contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(loop.connect()) for _ in range(6)]
        for _ in range(4):
            slow.send("/timer")
            for client in crowd:
                client.send("/quick")
            for client in 3 * crowd:
                client.finish()
                client.send("/quick")
            for client in crowd:
                client.finish()
            time.sleep(0.005)
            crowd[0].ask("/quick")
            slow.finish()
    assert report_on("GET /timer")["windows"][0]["budget"]["on_cpu_ns"] < 4 * 45e6


def test_work_that_goes_to_the_pool_in_many_turns_is_followed(loop):
    with why(loop) as watch, loop.connect() as slow, loop.connect() as quick:
        for _ in range(4):
            slow.send("/zip")
            while not select.select([slow.socket], [], [], 0.02)[0]:
                quick.ask("/quick")
            slow.finish()
    (worker,) = [step_of(each, "code") for each in causes(watch.report)[:1]]
    assert worker["tid"] != loop.pid and "deflate" in str(worker["stack"])


def test_a_loop_that_is_busy_with_no_request_is_why_one_queued(loop):
    with why(loop) as watch, loop.connect() as client:
        for _ in range(4):
            for path in ["/quick"] * 10 + ["/chore", "/quick"]:
                client.ask(path)
                time.sleep(0.005)
    assert mechanisms(causes(watch.report)[0]) == ["queue", "code"]


@pytest.mark.parametrize("workers", [("-w", 2), ("--threads", 2)], ids=["processes", "threads"])
def test_a_burst_is_the_queues_fault_and_not_the_handlers(workers):
    with servers.gunicorn(*workers) as server, why(server, options=()) as watch:
        for _ in range(90):
            server.ask("/sleep/10")
        with contextlib.ExitStack() as stack:
            clients = []
            for _ in range(30):
                clients.append(stack.enter_context(server.connect()))
                clients[-1].send("/sleep/10")
            for client in clients:
                client.finish()
    (study,) = watch.report["windows"]
    queue = study["suspects"][0]["chain"][0]
    assert (queue["mechanism"], queue["detail"]["ahead"]) == ("queue", ["GET /sleep/{id}"])
    assert "Add workers" in study["suspects"][0]["advice"]
    assert study["slow"]["budget"]["queued_ns"] > study["slow"]["budget"]["total_ns"] / 2


@pytest.mark.parametrize("start, request_", [(servers.redis, "GET a"), (servers.nginx, "/none")])
def test_where_nothing_is_planted_no_function_or_lock_is_blamed(start, request_):
    with start() as server, why(server, options=()) as watch, server.connect() as client:
        for _ in range(3000):
            client.ask(request_)
    (study,) = watch.report["windows"]
    assert study["count"] == 3000
    assert {each["chain"][0]["mechanism"] for each in study["suspects"]} <= NOISE | {"queue"}


def test_requests_that_are_all_slow_alike_are_still_explained():
    with servers.gunicorn() as server, why(server, options=()) as watch:
        for _ in range(12):
            server.ask("/sleep/100")
    assert watch.report["windows"][0]["verdict"] == "even"
    assert mechanisms(causes(watch.report)[0]) == ["sleep"]
