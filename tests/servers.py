"""Real servers as Debian ships them, on loopback and in the test's folder, and clients for them.

Each starter is a context manager that yields a Server once it listens. `server.connect()` gives a
client whose `ask()` makes one request, and notes in `server.timings` how long that took.
"""

import contextlib
import dataclasses
import http.client
import http.server
import io
import os
import shutil
import signal
import socket
import struct
import tempfile
import threading
import time
from pathlib import Path

from harness import PATIENCE, ROOT, Fixture, run, started, wait_until

APPS = ROOT / "tests/workloads/servers"
GO_APP = Fixture(APPS / "app.go", "app", lambda to: ["go", "build", "-o", to, APPS / "app.go"])
SO_TIMESTAMPNS = 35


@dataclasses.dataclass
class Timing:
    """One request on its client's clock, which is weir's. Its bytes left between the first two."""

    began: int
    sent: int
    answered: int = 0


class StampedSocket(io.RawIOBase):
    """Knows when the kernel got what was last read, however late its reader ran. Not so on Unix."""

    def __init__(self, connection):
        self.connection, self.received = connection, 0
        connection.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)

    def readable(self):
        return True

    def readinto(self, buffer):
        size, notes, _, _ = self.connection.recvmsg_into([buffer], 64)
        if size:
            self.received = time.monotonic_ns()
        for _, _, stamp in notes:
            seconds, nanoseconds = struct.unpack("qq", stamp)
            self.received = seconds * 10**9 + nanoseconds - clock_offset()
        return size


def clock_offset():
    """How far the wall clock is ahead. A try that is interrupted gives too much."""
    return min(-time.monotonic_ns() + time.time_ns() for _ in range(3))


def dial(address):
    """A socket that is connected to a port of loopback, or to a path."""
    is_port = isinstance(address, int)
    connection = socket.socket(socket.AF_INET if is_port else socket.AF_UNIX)
    try:
        connection.settimeout(PATIENCE)
        connection.connect(("127.0.0.1", address) if is_port else address)
    except OSError:
        connection.close()
        raise
    return connection


class Client:
    """A subclass says how to `encode` a request and how to `receive` all of its reply."""

    def __init__(self, address, timings):
        self.socket, self.timings = dial(address), timings
        self.stamped = StampedSocket(self.socket)
        self.reader = io.BufferedReader(self.stamped)
        self.greet()

    def greet(self):
        pass

    def send(self, request):
        """Takes what `encode` does, or the very bytes."""
        data = request if isinstance(request, bytes) else self.encode(request)
        began = time.monotonic_ns()
        self.socket.sendall(data)
        self.timing = Timing(began, time.monotonic_ns())
        self.timings.append(self.timing)

    def finish(self):
        reply = self.receive()
        self.timing.answered = self.stamped.received
        return reply

    def ask(self, request):
        self.send(request)
        return self.finish()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()


class HttpClient(Client):
    def encode(self, path):
        return f"GET {path} HTTP/1.1\r\nHost: test\r\n\r\n".encode()

    def receive(self):
        assert self.reader.readline().startswith(b"HTTP/1.")
        return self.reader.read(int(http.client.parse_headers(self.reader)["Content-Length"]))


class RedisClient(Client):
    def encode(self, command):
        words = command.split()
        return (f"*{len(words)}\r\n" + "".join(f"${len(w)}\r\n{w}\r\n" for w in words)).encode()

    def receive(self):
        line = self.reader.readline()
        if line.startswith(b"*"):
            return [self.receive() for _ in range(int(line[1:]))]
        is_bulk = line.startswith(b"$") and int(line[1:]) >= 0
        return self.reader.read(int(line[1:]) + 2)[:-2] if is_bulk else line[:-2]


class MemcachedClient(Client):
    def encode(self, command):
        return f"{command}\r\n".encode()

    def receive(self):
        while (line := self.reader.readline()).startswith(b"VALUE"):
            self.reader.readline()
        return line


class PostgresqlClient(Client):
    @staticmethod
    def message(kind, body=b""):
        return kind + struct.pack("!I", len(body) + 4) + body

    def greet(self):
        self.ask(self.message(b"", b"\0\3\0\0user\0postgres\0\0"))

    def encode(self, query):
        return self.message(b"Q", query.encode() + b"\0")

    def receive(self):
        kinds = b""
        while not kinds.endswith(b"Z"):
            kind, size = struct.unpack("!cI", self.reader.read(5))
            body = self.reader.read(size - 4)
            assert kind != b"E", body
            kinds += kind
        return kinds


class MysqlClient(Client):
    @staticmethod
    def packet(body, sequence=0):
        return struct.pack("<I", len(body) | sequence << 24) + body

    def read_packet(self):
        return self.reader.read(int.from_bytes(self.reader.read(4)[:3], "little"))

    def greet(self):
        self.read_packet()
        self.ask(self.packet(struct.pack("<IIB23x", 0x8201, 1 << 24, 33) + b"root\0\0", 1))

    def encode(self, query):
        return self.packet(b"\3" + query.encode())

    def receive(self):
        first = self.read_packet()
        assert first[0] != 0xFF, first
        for _ in range(2 if first[0] else 0):
            while self.read_packet()[0] != 0xFE:
                pass
        return first


@dataclasses.dataclass
class Server:
    pid: int
    address: object  # a port of loopback, or the path of a Unix socket
    client: type
    timings: list = dataclasses.field(default_factory=list)

    def connect(self):
        return self.client(self.address, self.timings)

    def ask(self, request):
        """One request, on a connection of its own."""
        with self.connect() as client:
            return client.ask(request)

    def family(self):
        def below(pid):
            lists = Path(f"/proc/{pid}/task").glob("*/children")
            children = [int(child) for path in lists for child in path.read_text().split()]
            return [pid] + [each for child in children for each in below(child)]

        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return below(self.pid)
        return self.family()

    def threads(self):
        return [int(tid) for pid in self.family() for tid in os.listdir(f"/proc/{pid}/task")]

    def pin(self, cpu):
        for tid in self.threads():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(tid, {cpu})

    def signal(self, number):
        for pid in self.family():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    @contextlib.contextmanager
    def stopped(self):
        """Meanwhile requests wait in its sockets."""

        def has_stopped():
            self.signal(signal.SIGSTOP)
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # one has just ended
                stats = [Path(f"/proc/{tid}/stat").read_text() for tid in self.threads()]
                return all(stat.rsplit(") ")[-1][0] in "TZ" for stat in stats)

        try:
            wait_until(has_stopped)
            yield
        finally:
            self.signal(signal.SIGCONT)


@contextlib.contextmanager
def handled_by(handler):
    """An HTTP server in a thread of the test, with its address in `url`."""
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()  # or its thread would poll whatever gets that descriptor next


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serving(address, client, *command, probe=None, **options):
    """Runs COMMAND, and waits until it takes connections and has answered the request PROBE."""
    log = Path(f"{Path(str(command[0])).name}-{Path(str(address)).name}.log")
    with log.open("w") as out, started(*command, stdout=out, stderr=out, **options) as process:
        server = Server(process.pid, address, client)

        def is_ready():
            assert process.poll() is None, log.read_text()
            with contextlib.suppress(OSError, AssertionError), server.connect() as connection:
                return probe is None or connection.ask(probe) is not None

        try:
            wait_until(is_ready)
            server.timings.clear()
            yield server
        finally:
            server.signal(signal.SIGKILL)


def redis(*settings, address=None, program="redis-server"):
    address = address or free_port()
    where = ("--port", address) if isinstance(address, int) else ("--unixsocket", address)
    usual = ("--bind", "127.0.0.1", "--port", 0, "--save", "", "--enable-debug-command", "yes")
    return serving(address, RedisClient, program, *usual, *where, *settings, probe="PING")


def memcached(*options):
    port = free_port()
    command = ("memcached", "-u", "root", "-l", "127.0.0.1", "-p", port, *options)
    return serving(port, MemcachedClient, *command, probe="version")


@contextlib.contextmanager
def postgresql(*settings):
    """It refuses to run as root, so its files are outside the test's folder."""
    programs, port = max(Path("/usr/lib/postgresql").glob("*/bin")), free_port()
    usual = ("fsync=off", "autovacuum=off", "jit=off", "dynamic_shared_memory_type=mmap")
    usual += ("max_parallel_workers_per_gather=0",)
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "postgres")
        account = {"user": "postgres", "group": "postgres", "cwd": folder}
        run(programs / "initdb", "-N", "-A", "trust", "--no-locale", "-D", "data", **account)
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        command += [f"--{setting}" for setting in usual + settings]
        with serving(port, PostgresqlClient, *command, **account) as server:
            yield server


def mariadb(*settings):
    port, data = free_port(), Path("mariadb").resolve()
    data.mkdir()
    usual = ("--no-defaults", "--user=root", "--skip-grant-tables", f"--datadir={data}")
    usual += ("--innodb=OFF", "--default-storage-engine=Aria", "--socket=socket")
    where = ("--bind-address=127.0.0.1", f"--port={port}")
    return serving(port, MysqlClient, "/usr/sbin/mariadbd", *usual, *where, *settings)


def certificate():
    """A file with a key and its certificate."""
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "tls.pem")
    run("openssl", "req", "-x509", *key, "-subj", "/CN=test", "-out", "tls.pem")
    return Path("tls.pem").resolve()


def nginx(site="root .;", listen="", workers=2, address=None, program="/usr/sbin/nginx"):
    """SITE is the inside of its `server` block. By default it serves the test's folder."""
    address = address or free_port()
    where = f"127.0.0.1:{address}" if isinstance(address, int) else f"unix:{address}"
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    config = Path(f"nginx-{Path(str(address)).name}.conf")
    config.write_text(
        f"""daemon off; user root; pid {config.stem}.pid; worker_processes {workers};
        worker_rlimit_nofile 20000; events {{ worker_connections 16000; }}
        http {{
            access_log off; sendfile on; keepalive_requests 1000000;
            {" ".join(f"{kind}_temp_path temporary;" for kind in kinds)}
            server {{ listen {where} backlog=4096 {listen}; {site} }}
        }}"""
    )
    command = (program, "-p", Path.cwd(), "-e", "stderr", "-c", config)
    return serving(address, HttpClient, *command, probe=None if listen else "/ready")


# Each of these applications answers any path at once, and /sleep/N after N milliseconds.


def gunicorn(*options, app="app:app", folder=APPS, address=None):
    address = address or free_port()
    where = f"127.0.0.1:{address}" if isinstance(address, int) else f"unix:{address}"
    command = ("/usr/bin/python3", "-Bm", "gunicorn", "--pythonpath", folder, "-b", where)
    return serving(address, HttpClient, *command, *options, app, probe="/ready")


def application(*command):
    """An HTTP server that takes its port as its last argument."""
    port = free_port()
    return serving(port, HttpClient, *command, port, probe="/ready")


def node():
    return application("node", APPS / "app.js")


def jvm():
    return application("java", "-XX:TieredStopAtLevel=1", APPS / "App.java")


def go():
    return application(GO_APP.built)
