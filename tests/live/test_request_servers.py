"""%request on real servers, against their clients' own clocks."""

import concurrent.futures
import contextlib
import gzip
import json
import os
import resource
import ssl
import struct
import time
from pathlib import Path

import pytest
import servers
from harness import IN_GUEST, peak_memory, run, wait_until, weir
from watching import EVERY_REQUEST, MILLISECOND, end_of, watching

pytestmark = pytest.mark.live
host = pytest.mark.host


def static_nginx():
    Path("7").write_text("x" * 30_000)
    return servers.nginx()


@contextlib.contextmanager
def proxy():
    with servers.gunicorn() as application:
        site = f"location / {{ proxy_pass http://127.0.0.1:{application.address}; }}"
        with servers.nginx(site) as front:
            yield front


def threaded_gunicorn():
    return servers.gunicorn("--threads", 4, "--keep-alive", 600)


WEB = ("http", "/7", "GET /{id}", "/sleep/100")
# How to start it; its protocol; a request and its label; one that takes 100 ms, if it has any.
SERVERS = {
    "redis": (servers.redis, "redis", "GET key", "GET", "DEBUG SLEEP 0.1"),
    "memcached": (servers.memcached, "memcached", "get key", "get", None),
    "postgresql": (servers.postgresql, "postgresql", "SELECT 1", "SELECT ?", "SELECT pg_sleep(.1)"),
    "mariadb": (servers.mariadb, "mysql", "SELECT 1", "SELECT ?", "SELECT SLEEP(0.1)"),
    "nginx": (static_nginx, *WEB[:3], None),
    "proxy": (proxy, *WEB),
    "gunicorn": (servers.gunicorn, *WEB),
    "threaded gunicorn": (threaded_gunicorn, *WEB),
    "node": (servers.node, *WEB),
    "jvm": (servers.jvm, *WEB),
    "go": (servers.go, *WEB),
}


def exercise(server, old, name):
    """Requests on an OLD connection and on new ones, and two slow ones. Gives those two."""
    _, _, usual, _, slow = SERVERS[name]

    def ask_often():
        if name == "gunicorn":
            return [server.ask(usual) for _ in range(10)]
        with server.connect() as client:
            return [client.ask(usual) for _ in range(10 if IN_GUEST else 100)]

    old.ask(usual)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert all(future.result() for future in [pool.submit(ask_often) for _ in range(3)])
    with server.connect() as client:
        with server.stopped():
            client.send(usual)
            time.sleep(0.1)
        client.finish()
    if slow:
        server.ask(slow)
    return [client.timing, server.timings[-1]]


def check(windows, server, slow, name):
    _, protocol, _, label, _ = SERVERS[name]
    windows = [window for window in windows if window["port"] == server.address]
    assert len(windows) == len(server.timings)
    assert all(window["complete"] for window in windows)
    # Before Linux 6.3, weir misses the bytes of a read that had begun before it.
    assert {window["protocol"] for window in windows[IN_GUEST:]} == {protocol}
    assert sum(window["label"] == label for window in windows) >= len(windows) - 7
    for timing in slow:
        window = next(window for window in windows if window["start_ns"] >= timing.began)
        slack = max(2 * MILLISECOND, window["duration_ns"] / 20)
        assert window["duration_ns"] >= 100 * MILLISECOND - slack
        assert window["start_ns"] <= timing.sent + slack / 2
        assert abs(end_of(window) - timing.answered) <= slack / 2 or IN_GUEST
        assert timing is not slow[0] or window["queued_ns"] >= 100 * MILLISECOND - slack


@pytest.mark.parametrize(
    "names",
    [
        # An event loop, a pool of threads, and processes that use sendfile.
        ("redis", "memcached", "nginx"),
        pytest.param(("postgresql", "mariadb"), marks=host),
        pytest.param(("proxy", "gunicorn", "threaded gunicorn"), marks=host),
        pytest.param(("node", "jvm", "go"), marks=host),
    ],
    ids=", ".join,
)
def test_counts_durations_and_labels_are_the_clients(names):
    with contextlib.ExitStack() as stack:
        running = [stack.enter_context(SERVERS[name][0]()) for name in names]
        old = [stack.enter_context(server.connect()) for server in running]
        for server in running:
            server.timings.clear()
        with watching(*EVERY_REQUEST, "-p", ",".join(str(each.pid) for each in running)) as watch:
            slow = list(map(exercise, running, old, names))
    assert len(watch.windows) == sum(len(server.timings) for server in running)
    for each in zip(running, slow, names):
        check(watch.windows, *each)


@host
def test_stat_counts_a_saturated_server_exactly_on_the_chosen_port():
    with servers.redis("--unixsocket", "socket") as redis, servers.memcached() as other:
        scope = ("-p", f"{redis.pid},{other.pid}", "--port", f"1,{redis.address}")
        with watching("stat", "--json", "--window", "%request", *scope) as watch:
            run("redis-benchmark", "-p", redis.address, "-t", "get", "-n", 30_000)
            run("redis-cli", "-s", "socket", "PING")
            other.ask("version")
    (figures,) = json.loads(watch.stdout)["windows"]
    # The benchmark first asks for the server's settings.
    assert (figures["name"], figures["count"], figures["incomplete"]) == ("%request", 30_001, 0)


@host
def test_a_crowd_for_two_workers_is_queued():
    with servers.gunicorn("-w", 2) as server:
        with watching("why", "--slower-than", "100ms", "-p", server.pid) as watch:
            for _ in range(20):
                server.ask("/sleep/20")
            with contextlib.ExitStack() as stack:
                clients = [stack.enter_context(server.connect()) for _ in range(30)]
                for client in clients:
                    client.send("/sleep/20")
                for client in clients:
                    with client:
                        client.finish()
    (study,) = watch.report["windows"]
    assert study["count"] == 50 and len(watch.windows) >= 15
    assert all(w["duration_ns"] - w["queued_ns"] >= 20 * MILLISECOND for w in watch.windows)
    queued = sum(window["queued_ns"] for window in watch.windows)
    assert queued > 0.7 * sum(window["duration_ns"] for window in watch.windows)
    assert study["suspects"][0]["chain"][0]["mechanism"] == "queue"
    assert "queued behind other requests" in " ".join(watch.stdout.split())


@host
def test_a_unix_socket_that_the_server_closes_first():
    with servers.gunicorn(address="socket") as server:
        with watching(*EVERY_REQUEST, "-p", server.pid) as watch:
            for path in ["/a"] * 20 + ["/sleep/50"]:
                server.ask(path)
    assert watch.labels == ["GET /a"] * 20 + ["GET /sleep/{id}"]
    assert {(each["port"], each["peer"]) for each in watch.windows} == {(0, f"pid {os.getpid()}")}
    timing = server.timings[-1]
    assert 50 * MILLISECOND <= watch.windows[-1]["duration_ns"] <= timing.answered - timing.began


def secure_nginx(listen="ssl"):
    pem = servers.certificate()
    protocols = "ssl_protocols TLSv1.2 TLSv1.3;"
    site = f"{protocols} ssl_certificate {pem}; ssl_certificate_key {pem}; return 200 ok;"
    return servers.nginx(site, listen)


@host
def test_tls_has_the_same_counts_and_no_labels():
    with secure_nginx() as server, watching(*EVERY_REQUEST, "-p", server.pid) as watch:
        for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
            context = ssl.create_default_context(cafile="tls.pem")
            context.maximum_version = version
            session = None
            for count in (0, 3, 2):
                plain = servers.dial(server.address)
                with context.wrap_socket(plain, server_hostname="test", session=session) as secure:
                    for _ in range(count):
                        secure.sendall(b"GET /secret HTTP/1.1\r\nHost: test\r\n\r\n")
                        assert secure.recv(4096).endswith(b"ok")
                    session = secure.session
                    with contextlib.suppress(ssl.SSLEOFError):  # nginx sends no alert back
                        secure.unwrap()
        run("curl", "--noproxy", "*", "-k", *[f"https://127.0.0.1:{server.address}/"] * 4)
    found = [(window["protocol"], window["label"], window["complete"]) for window in watch.windows]
    assert found == [("tls", "", True)] * 14


@host
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_http2_is_named_and_not_timed(scheme):
    with secure_nginx("ssl http2" if scheme == "https" else "http2") as server:
        with watching(*EVERY_REQUEST, "-p", server.pid) as watch:
            for _ in range(2):
                url = f"{scheme}://127.0.0.1:{server.address}/"
                assert run("curl", "--noproxy", "*", "-k", "--http2-prior-knowledge", url).stdout
            # What gives HTTP/2 away may be the client's last frame, once the server has read it.
            wait_until(lambda: not run("ss", "-Htn", "sport", f"= :{server.address}").stdout)
    assert watch.windows == []
    assert "2 connections went untimed, as HTTP/2 does not take turns" in watch.stderr


@host
def test_so_is_http2_whose_opening_gets_an_answer_of_its_own():
    opening = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes.fromhex("000006040000000000 000200000000")
    get_root = bytes.fromhex("000006010500000001 828784010174")
    with secure_nginx("ssl http2") as server, watching(*EVERY_REQUEST, "-p", server.pid) as watch:
        context = ssl.create_default_context(cafile="tls.pem")
        context.set_alpn_protocols(["h2"])
        with context.wrap_socket(servers.dial(server.address), server_hostname="test") as secure:
            for message in (opening, get_root):
                secure.sendall(message)
                assert secure.recv(4096)
    assert watch.windows == []
    assert "as HTTP/2 does not take turns" in watch.stderr


@host
@pytest.mark.parametrize("more", [0, 20, 200])
def test_a_subscriber_to_any_number_of_channels_is_not_timed(more):
    with servers.redis() as server, server.connect() as subscriber:
        with watching(*EVERY_REQUEST, "-p", server.pid) as watch:
            subscriber.ask("SUBSCRIBE news" + " other" * more)
            server.ask("PUBLISH news late")
            replies = [subscriber.receive() for _ in range(more + 1)]
            assert replies[-1] == [b"message", b"news", b"late"]
    assert watch.labels == ["PUBLISH"]
    assert "1 connection went untimed, as a subscription" in watch.stderr


@host
def test_a_replica_is_named_and_not_timed():
    with servers.redis("--repl-diskless-sync-delay", 0) as server:
        # A newer Redis sends the snapshot over a connection of its own.
        links = "2 connections" if server.ask("CONFIG GET repl-rdb-channel") else "1 connection"
        with watching(*EVERY_REQUEST, "-p", server.pid) as watch:
            with servers.redis("--replicaof", "127.0.0.1", server.address) as replica:
                wait_until(lambda: b"master_link_status:up" in replica.ask("INFO replication"))
    assert watch.labels == ["PING"]
    assert f"{links} went untimed, as replication" in watch.stderr


@host
def test_prepared_statements_are_labelled_though_preparing_them_was_fast():
    with servers.postgresql() as postgresql, servers.mariadb() as mariadb:
        scope = ("-p", f"{postgresql.pid},{mariadb.pid}")
        with watching(*EVERY_REQUEST, "--slower-than", "90ms", "--baseline", 0, *scope) as watch:
            with postgresql.connect() as client:
                sync = client.message(b"S")
                client.ask(client.message(b"P", b"nap\0SELECT pg_sleep(0.1)\0\0\0") + sync)
                bind = client.message(b"B", b"\0nap\0" + bytes(6))
                client.ask(bind + client.message(b"E", bytes(5)) + sync)
                client.socket.sendall(client.message(b"X"))
            with mariadb.connect() as client:
                statement = client.ask(client.packet(b"\x16DO SLEEP(0.1)"))[1:5]
                client.ask(client.packet(b"\x17" + statement + struct.pack("<BI", 0, 1)))
                client.socket.sendall(client.packet(b"\1"))
    assert {"SELECT pg_sleep(?)", "DO SLEEP(?)"} <= set(watch.labels)
    assert "incomplete" not in watch.stderr


@host
def test_no_secret_reaches_a_file_and_hostile_bytes_stay_text():
    hostile = b"/<script>\x1b[2J\xff'"
    with contextlib.ExitStack() as stack:
        starters = (servers.redis, servers.nginx, servers.postgresql, servers.mariadb)
        redis, nginx, postgresql, mariadb = running = [stack.enter_context(s()) for s in starters]
        with watching(*EVERY_REQUEST, "-p", ",".join(str(each.pid) for each in running)) as watch:
            redis.ask("AUTH hunter2")
            redis.ask("SET hunter2 hunter2")
            nginx.ask(b"GET /a?key=hunter2 HTTP/1.1\r\nHost: a\r\nCookie: hunter2\r\n\r\n")
            nginx.ask(b"GET " + hostile + b" HTTP/1.1\r\nHost: a\r\n\r\n")
            for literal in ("'it''s hunter2'", r"E'\'hunter2'", "$x$ ' hunter2$x$", "1 -- hunter2"):
                postgresql.ask(f"SELECT pg_sleep(0.02), {literal}")
            postgresql.ask(f"SELECT '{'hunter2 ' * 300}'")
            for literal in (r"'\'hunter2'", '"hunter2"', "1 /* hunter2 */", "1 # hunter2"):
                mariadb.ask(f"SELECT SLEEP(0.02), {literal}")
    assert watch.labels[:4] == ["AUTH", "SET", "GET /a", "GET /<script>%1B[2J%FF'"]
    assert watch.labels.count("SELECT pg_sleep(?), ?") == 4
    assert watch.labels.count("SELECT SLEEP(?), ?") == 4
    weir("report", "--html", "page")
    for name in ("perfetto", "pprof", "folded"):
        weir("export", "--format", name, "-o", name)
    Path("pprof").write_bytes(gzip.decompress(Path("pprof").read_bytes()))
    for name in ("perf.data", "page", "perfetto", "pprof", "folded"):
        assert b"hunter2" not in Path(name).read_bytes(), name
    assert "/<script>%1B" not in Path("page").read_text()


@host
def test_ten_thousand_connections():
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with servers.nginx("return 200 ok;") as server, contextlib.ExitStack() as stack:
        with watching("why", "-p", server.pid) as watch:
            clients = [stack.enter_context(server.connect()) for _ in range(10_000)]
            for _ in range(2):
                for client in clients:
                    client.send("/")
                for client in clients:
                    client.finish()
            watch.process.terminate()
            assert peak_memory(watch.process) < 100 << 20
    (study,) = watch.report["windows"]
    assert (study["count"], study["incomplete"]) == (20_000, 0)


@host
@pytest.mark.parametrize("option", ["-p", "-G"])
def test_a_server_in_a_container(option):
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    group = Path(next(m[1] for m in mounts if m[2] == "cgroup2")) / f"weir-requests-{os.getpid()}"
    script = f"""echo $$ >{group}/cgroup.procs
        exec unshare --pid --mount --net --fork --mount-proc --kill-child \
            redis-server --port 0 --unixsocket socket --save '' --enable-debug-command yes"""
    group.mkdir()
    try:
        with servers.serving("socket", servers.RedisClient, "sh", "-c", script) as server:
            inner = server.family()[-1]
            with watching(*EVERY_REQUEST, option, inner if option == "-p" else group) as watch:
                server.ask("PING")
                server.ask("DEBUG SLEEP 0.05")
    finally:
        wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text())
        group.rmdir()
    assert [(each["label"], each["pid"]) for each in watch.windows] == [
        ("PING", inner),
        ("DEBUG", inner),
    ]
    assert watch.windows[1]["duration_ns"] >= 50 * MILLISECOND
