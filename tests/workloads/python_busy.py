"""Python that keeps a processor busy in known ways. It prints what it measured of itself."""

import _thread
import gc
import json
import sys
import threading
import time


def step(value):
    return value * value % 7


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for value in range(2000):
            step(value)


def parse():
    spin(0.01)


def render():
    for _ in map(spin, [0.03]):
        pass


def tree():
    spent = {"parse": 0, "render": 0}
    start = time.monotonic_ns()
    for _ in range(20):
        for part in (parse, render):
            before = time.thread_time()
            part()
            spent[part.__name__] += time.thread_time() - before
    return {"start": start, "end": time.monotonic_ns(), "spent": spent}


def hog(spans):
    # One call of C, in which the GIL is not released.
    for _ in range(3):
        time.sleep(0.02)
        start = time.monotonic_ns()
        sum(range(5_000_000))
        spans.append([start, time.monotonic_ns()])
    done.wait()
    finished = threading.Event()
    _thread.start_new_thread(nameless, (finished,))
    finished.wait()


def nameless(finished):
    spin(0.05)
    finished.set()


def nap():
    time.sleep(0.002)


def gil():
    spans = []
    thread = threading.Thread(target=hog, args=[spans], name="the hog with a löng name")
    thread.start()
    while len(spans) < 3:
        nap()
    print(json.dumps({"spans": spans, "hog": thread.native_id}), flush=True)
    input()
    done.set()


def tidy():
    gc.collect()


def collections():
    heap, times = [[] for _ in range(300_000)], []
    gc.disable()
    gc.callbacks.append(lambda phase, info: times.append(time.monotonic_ns()))
    start = time.monotonic_ns()
    for _ in range(8):
        tidy()
        parse()
    return {"start": start, "spans": list(zip(times[::2], times[1::2])), "objects": len(heap)}


done = threading.Event()
print(json.dumps(globals()[sys.argv[1]]()))
