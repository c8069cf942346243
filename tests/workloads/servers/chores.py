"""A server whose /item is held up by a chore. Asking for a chore returns once it has begun."""

import gc
import sqlite3
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

cache_lock = threading.Lock()
begun = threading.Semaphore(0)
heap = []
due = []


def reload_cache():
    with cache_lock:
        begun.release()
        time.sleep(0.4)


def migrate():
    database = sqlite3.connect("chores.db")
    database.execute("begin exclusive")
    begun.release()
    time.sleep(0.4)
    database.commit()


def query():
    sqlite3.connect("chores.db").execute("select * from sqlite_master")


def crunch():
    begun.release()
    while not due:
        time.sleep(0.001)
    due.clear()
    sum(range(20_000_000))  # one call of C, in which the GIL is not released


def tally():
    """In Python, which gives the GIL up whenever it is asked for."""
    begun.release()
    while not due:
        pass
    due.clear()


def read_cache():
    with cache_lock:
        pass


def do(chore):
    """The thread stays, as its name can be read only while it lives."""
    chore()
    threading.Event().wait()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    awaited = None

    def do_GET(self):
        chores = {"/lock": reload_cache, "/gil": crunch, "/turns": tally, "/sqlite": migrate}
        if chore := chores.get(self.path):
            threading.Thread(target=do, args=[chore], name="chores", daemon=True).start()
            begun.acquire()
        elif self.awaited == "/gil":
            due.append(True)
            while due:
                time.sleep(0.001)
        elif self.awaited == "/turns":
            for _ in range(20):
                time.sleep(0.0001)
            due.append(True)
        elif self.awaited == "/gc":
            gc.collect()
        elif self.awaited == "/sqlite":
            query()
        else:
            read_cache()
        self.awaited = self.path
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


gc.disable()
heap += ([] for _ in range(int(sys.argv[1])))
HTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
