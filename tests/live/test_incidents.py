"""Incidents on real servers as a user meets them, and what `weir why` says with its defaults."""

import contextlib
import ctypes
import os
import re
import signal
import socket
import statistics
import struct
import time
from pathlib import Path

import pytest
import servers
from harness import started
from servers import APPS
from staging import NOISE, answering, causes, cpu_quota, memory_limit, own_network, report_on
from watching import MILLISECOND, watching

pytestmark = [pytest.mark.live, pytest.mark.host]

ROUNDS = 4
SO_ATTACH_FILTER, SO_DETACH_FILTER = 26, 27


def why(server, usual, incident, at_least=30):
    """The report on rounds of USUAL requests, each followed by INCIDENT(client).

    The client's clock must show that each incident took AT_LEAST so many milliseconds.
    """
    took = []
    with server.connect() as client:
        for _ in range(20):
            client.ask(usual)
        with watching("why", "-p", server.pid) as watch:
            for _ in range(ROUNDS):
                for _ in range(100):
                    client.ask(usual)
                incident(client)
                took.append((client.timing.answered - client.timing.began) / MILLISECOND)
    print(f"The client waited {took} ms.", watch.stdout, sep="\n")
    assert statistics.median(took) >= at_least, "the incident did not happen"
    return watch.report


def asking(request):
    return lambda client: client.ask(request)


def expect(report, mechanism, says, never=()):
    """The first cause has MECHANISM in its chain. SAYS and NEVER are patterns for the finding."""
    (study,) = report["windows"]
    named = study["suspects"] + study["leads"] if mechanism in NOISE else causes(report)
    finding = report["finding"]
    assert named, finding
    assert mechanism in [step["mechanism"] for step in named[0]["chain"]], finding
    for pattern in says:
        assert re.search(pattern, finding, re.I), finding
    without_bystanders = re.sub(r"`[^`]*` \(pid [^)]*\)", "", finding)
    for pattern in never:
        assert not re.search(pattern, without_bystanders, re.I), finding


def behind(other, take, request, release):
    """An incident: OTHER has done TAKE, and does RELEASE when REQUEST has waited for a while."""

    def incident(client):
        other.ask(take)
        client.send(request)
        time.sleep(0.15)
        other.ask(release)
        client.finish()

    return incident


def test_redis_runs_a_lua_script_for_another_client():
    script = b'EVAL "for i = 1, 1e7 do end" 0\r\n'
    with servers.redis() as server, server.connect() as other:

        def incident(client):
            other.send(script)
            time.sleep(0.005)
            client.ask("GET key")
            other.finish()

        report = why(server, "GET key", incident, at_least=10)
    expect(report, "code", ["eval|lua"], never=["lock", "disk"])


def test_redis_forks_to_save():
    def incident(client):
        client.ask("BGSAVE")
        for child in server.family()[1:]:
            os.kill(child, signal.SIGKILL)
        with server.connect() as other:
            while b"rdb_bgsave_in_progress:1" in other.ask("INFO persistence"):
                time.sleep(0.02)

    with servers.redis() as server:
        server.ask("DEBUG POPULATE 100000 key 6000")
        report = why(server, "GET none", incident, at_least=3)
    expect(report, "fork", ["fork", "BGSAVE|rdbSaveBackground"], never=["lock"])


def test_redis_syncs_each_write():
    settings = ("--appendonly", "yes", "--appendfsync", "always")
    with servers.redis(*settings, "--auto-aof-rewrite-percentage", 0) as server:

        def incident(client):
            (log,) = Path().glob("appendonlydir/*.incr.aof")
            with log.open("ab") as file:
                file.write(bytes(24 << 20))
            client.ask("SET key value")

        report = why(server, "GET key", incident, at_least=5)
    expect(report, "disk", ["sync", r"\.aof", "SET|flushAppendOnlyFile"], never=["lock"])


def test_postgresql_sorts():
    with servers.postgresql("work_mem=256MB") as server:
        server.ask("create table t as select md5(i::text) m from generate_series(1, 250000) i")
        report = why(server, "select 1", asking("select m from t order by m offset 250000"))
    expect(report, "code", ["sort", "order by"], never=["lock", "disk"])


def test_postgresql_waits_for_an_idle_transaction():
    with servers.postgresql() as server, server.connect() as other:
        server.ask("create table stock as select 1 n")
        take = "begin; select n from stock for update"
        incident = behind(other, take, "update stock set n = 2", "commit")
        report = why(server, "select 1", incident)
    expect(report, "idle", ["lock", "idle|its client|own client", "for update"], never=["epoll"])


def test_postgresql_waits_for_the_advisory_lock_of_a_busy_session():
    work = "select pg_advisory_xact_lock(1); select sum(length(md5(i::text))) from t"
    with servers.postgresql() as server, server.connect() as other:
        server.ask("create table t as select generate_series(1, 120000) i")

        def incident(client):
            other.ask("begin; select pg_advisory_xact_lock(1)")
            other.send(work + "; commit")
            client.ask("select pg_advisory_xact_lock_shared(1)")
            other.finish()

        report = why(server, "select 1", incident)
    chains = [[step["mechanism"] for step in each["chain"]] for each in causes(report)]
    assert any("lock" in chain and "code" in chain for chain in chains), report["finding"]
    expect(report, "code", ["md5"], never=["idle", "epoll"])


def test_mariadb_waits_for_a_locked_table():
    with servers.mariadb() as server, server.connect() as other:
        server.ask("create database shop")
        server.ask("create table shop.stock (n int)")
        take = "lock tables shop.stock write"
        incident = behind(other, take, "select n from shop.stock", "unlock tables")
        report = why(server, "select 1", incident)
    expect(report, "idle", ["lock tables", "idle|its client|own client"], never=["timer"])


def shop(*wrapper, **options):
    port = servers.free_port()
    command = ("/usr/bin/python3", "-Bm", "gunicorn", "--pythonpath", APPS, "--threads", 4)
    command += ("--keep-alive", 600, "-b", f"127.0.0.1:{port}", "shop:app")
    return servers.serving(port, servers.HttpClient, *wrapper, *command, probe="/item", **options)


def test_gunicorn_runs_a_subprocess():
    with shop() as server:
        report = why(server, "/item", asking("/thumbnail"))
    says = ["make_thumbnail", "/thumbnail", r"\bsh\b|sleep"]
    expect(report, "child", says, never=["lock", "GIL"])


def test_gunicorn_has_a_slow_name_server():
    def answer():
        query, asker = names.recvfrom(512)
        if query:
            time.sleep(0.12)
            record = struct.pack("!HHHIH4B", 0xC00C, 1, 1, 0, 4, 127, 0, 0, 1)
            header = query[:2] + struct.pack("!5H", 0x8180, 1, 1, 0, 0)
            return names.sendto(header + query[12:] + record, asker)

    Path("resolv.conf").write_text("nameserver 127.0.0.1\n")
    script = 'mount --bind resolv.conf /etc/resolv.conf && exec "$@"'
    with own_network(), socket.socket(type=socket.SOCK_DGRAM) as names:
        names.bind(("127.0.0.1", 53))
        with answering(names, answer), shop("unshare", "-m", "sh", "-c", script, "sh") as server:
            report = why(server, "/item", asking("/stock"))
    expect(report, "dns", ["locate_warehouse", "name|DNS"], never=["lock", "softirq"])


@contextlib.contextmanager
def shop_with_pipe(name):
    """Yields it and the reading end of a pipe, whose other end it finds in the variable NAME."""
    ours, theirs = os.pipe()
    with open(ours, "rb") as pipe, open(theirs, "wb"):
        with shop(pass_fds=[theirs], env={**os.environ, name: str(theirs)}) as server:
            yield server, pipe


def test_gunicorn_has_exhausted_its_connection_pool():
    with shop_with_pipe("BEGUN") as (server, begun), server.connect() as other:

        def incident(client):
            other.send("/export")
            begun.read(1)
            client.ask("/cart")
            other.finish()

        report = why(server, "/cart", incident)
    expect(report, "sleep", ["export_orders", "run_query"], never=["GIL"])
    assert any(each["chain"][0]["mechanism"] == "lock" for each in causes(report))


def test_gunicorn_logs_to_a_pipe_that_is_drained_late():
    with shop_with_pipe("LOG") as (server, log):

        def incident(client):
            client.send("/checkout")
            time.sleep(0.15)
            log.read(100_000)
            client.finish()

        report = why(server, "/item", incident)
    expect(report, "peer", ["write_audit_log", "pipe"], never=["disk", "reply", r"\block"])


def test_gunicorn_maps_a_cold_file():
    with open("catalog", "wb") as catalog, shop() as server:
        catalog.write(os.urandom(8 << 20))
        os.fsync(catalog.fileno())

        def incident(client):
            os.posix_fadvise(catalog.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            client.ask("/search")

        report = why(server, "/item", incident, at_least=10)
    expect(report, "page-fault", ["search_catalog", r"[/`]catalog"], never=["reclaim", r"\block"])


def test_gunicorn_reclaims_at_its_memory_limit():
    with open("catalog", "wb") as catalog:
        catalog.truncate(64 << 20)
    with shop() as server, memory_limit(server.family()[-1], 8 << 20) as group:
        report = why(server, "/item", asking("/search"))
    chains = [step["mechanism"] for each in causes(report) for step in each["chain"]]
    assert "memory-pressure" in chains, report["finding"]
    assert "search_catalog" in report["finding"] and group in report["finding"]


def test_gunicorn_rereads_what_its_memory_limit_evicts():
    with open("catalog", "wb") as catalog:
        catalog.write(os.urandom(12 << 20))
        os.fsync(catalog.fileno())
        os.posix_fadvise(catalog.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    with shop() as server, memory_limit(server.family()[-1], 8 << 20) as group:
        server.ask("/search")
        report = why(server, "/item", asking("/search"))
    expect(report, "memory-pressure", ["search_catalog", group])


def test_gunicorn_waits_for_the_file_lock_of_another_program():
    def incident(client):
        with started("flock", "ledger", "sh", "-c", "echo; sleep 0.15") as backup:
            backup.stdout.readline()
            client.ask("/pay")

    with shop() as server:
        report = why(server, "/pay", incident)
    expect(report, "lock", ["update_ledger", "file lock", "`flock`"], never=["disk", "GIL"])


def test_gunicorn_matches_a_pattern_with_the_gil_held():
    with shop_with_pipe("BEGUN") as (server, begun), server.connect() as other:

        def incident(client):
            other.send("/coupon")
            begun.read(1)
            time.sleep(0.01)
            client.ask("/item")
            other.finish()

        report = why(server, "/item", incident, at_least=10)
    expect(report, "code", ["validate_coupon"])
    # It waited for the GIL, or if the same worker took it next, for that worker.
    bystanders = report_on("GET /item")
    expect(bystanders, "code", ["validate_coupon", "GIL|queued"])


def test_gunicorn_maps_memory_while_another_thread_fills_its_own():
    with shop_with_pipe("BEGUN") as (server, begun):

        def incident(client):
            client.ask("/reload")
            begun.read(1)
            time.sleep(0.02)
            client.ask("/upload")
            assert begun.read(1) == b"."
            time.sleep(0.05)  # for the thread to end

        report = why(server, "/item", incident, at_least=10)
    expect(report, "mmap-lock", ["/upload", "held by.*preload_model"])


def test_the_jvm_is_told_to_collect():
    with servers.application("java", "-XX:+UseSerialGC", APPS / "Shop.java") as server:
        report = why(server, "/item", asking("/logout"), at_least=10)
    expect(report, "gc", ["collect", "dropSession"], never=[r"\block"])


def test_nginx_has_a_slow_upstream():
    with servers.node() as upstream:
        site = f"location / {{ proxy_pass http://127.0.0.1:{upstream.address}; }}"
        with servers.nginx(site + "proxy_http_version 1.1;", workers=1) as server:
            report = why(server, "/item", asking("/sleep/200"))
    expect(report, "peer", [f":{upstream.address}", f"pid {upstream.pid}"], never=["Nagle", "lost"])


def node_shop(backend=0):
    return servers.application("node", APPS / "shop.js", backend)


def test_node_has_used_its_cpu_quota():
    with node_shop() as server:
        for _ in range(5):
            server.ask("/page")
        with cpu_quota(server.pid, 5000, 40_000) as group:
            report = why(server, "/item", asking("/page"), at_least=60)
    expect(report, "cpu-quota", ["quota", group], never=["lock"])


def test_node_writes_a_command_in_two_pieces():
    def incident(client):
        for page in ["/price", "/basket"] * 5:
            client.ask(page)

    with servers.redis() as redis, node_shop(redis.address) as server:
        report = why(server, "/item", incident)
    expect(report, "delayed-ack", ["Nagle|delayed ACK", str(redis.address)], never=["lost"])


def test_node_loses_a_packet_to_its_backend():
    drop_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
    program = struct.pack("HP", 1, ctypes.addressof(drop_all))

    def incident(client):
        backend.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
        client.send("/price")
        time.sleep(0.1)
        backend.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)
        client.finish()

    with own_network(), socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with node_shop(port) as server, listener.accept()[0] as backend:
            with answering(backend, lambda: backend.recv(64) and backend.send(b"+PONG\r\n")):
                report = why(server, "/price", incident, at_least=150)
    expect(report, "retransmit", ["lost|retransmi", str(port)], never=["Nagle"])


def test_nginx_has_a_slow_reader():
    Path("small").write_text("ok")
    Path("video").write_bytes(bytes(16 << 20))

    def incident(client):
        client.send("/video")
        time.sleep(0.2)
        client.finish()

    with servers.nginx(listen="sndbuf=64k", workers=1) as server:
        report = why(server, "/small", incident)
    expect(report, "slow-reader", ["/video", "read"], never=["disk", "lost"])


def test_nginx_has_a_noisy_neighbour():
    Path("small").write_text("ok")
    Path("transcoder").symlink_to("/bin/sh")
    cpu = max(os.sched_getaffinity(0))
    burst = "while read line; do echo; i=0; while [ $((i += 1)) -lt 80000 ]; do :; done; done"
    command = ("taskset", "-c", cpu, "chrt", "-f", 1, "./transcoder", "-c", burst)
    everywhere = os.sched_getaffinity(0)

    def incident(client):
        os.sched_setaffinity(0, everywhere - {cpu})
        print(file=neighbour.stdin, flush=True)
        neighbour.stdout.readline()
        client.ask("/small")
        os.sched_setaffinity(0, everywhere)

    with servers.nginx(workers=1) as server, started(*command) as neighbour:
        server.pin(cpu)
        report = why(server, "/small", incident)
    expect(report, "cpu-contention", ["transcoder", "CPU"], never=["quota", "ngx_"])


@pytest.mark.parametrize(
    "start, usual", [(servers.memcached, "get key"), (servers.postgresql, "select 1")]
)
def test_nothing_is_blamed_when_nothing_is_wrong(start, usual):
    with start() as server:
        report = why(server, usual, asking(usual), at_least=0)
    assert causes(report) == [], report["finding"]
