"""A web shop with a flaw behind each of its pages but /item."""

import ctypes
import fcntl
import mmap
import os
import queue
import re
import socket
import subprocess
import threading
import time

connections = queue.Queue()
connections.put("the only one")


def make_thumbnail():
    subprocess.run(["sh", "-c", "sleep 0.15; true"], check=True)


def locate_warehouse():
    socket.getaddrinfo("warehouse.test.", 80, socket.AF_INET)


def run_query(seconds=0):
    connection = connections.get()
    if seconds:
        export_orders(seconds)
    connections.put(connection)


def export_orders(seconds):
    os.write(int(os.environ["BEGUN"]), b"!")
    time.sleep(seconds)


def write_audit_log():
    os.write(int(os.environ["LOG"]), b"x" * 100_000)


def search_catalog():
    with open("catalog", "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as pages:
        pages.madvise(mmap.MADV_RANDOM)
        return sum(pages[offset] for offset in range(0, len(pages), mmap.PAGESIZE))


def update_ledger():
    with open("ledger", "a") as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)


def validate_coupon():
    os.write(int(os.environ["BEGUN"]), b"!")
    re.match("(a+)+b", "a" * 21)


def preload_model():
    """Through ctypes, which lets go of the GIL."""
    libc, size = ctypes.CDLL(None), ctypes.c_size_t(1 << 30)
    libc.mmap.restype = ctypes.c_void_p
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE
    os.write(int(os.environ["BEGUN"]), b"!")
    model = libc.mmap(None, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, ctypes.c_long(0))
    libc.munmap(ctypes.c_void_p(model), size)
    os.write(int(os.environ["BEGUN"]), b".")


def make_buffer():
    mmap.mmap(-1, 1 << 20).close()


PAGES = {
    "/thumbnail": make_thumbnail,
    "/stock": locate_warehouse,
    "/cart": run_query,
    "/export": lambda: run_query(0.2),
    "/checkout": write_audit_log,
    "/search": search_catalog,
    "/pay": update_ledger,
    "/coupon": validate_coupon,
    "/reload": lambda: threading.Thread(target=preload_model).start(),
    "/upload": make_buffer,
}


def app(environment, start_response):
    PAGES.get(environment["PATH_INFO"], list)()
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
