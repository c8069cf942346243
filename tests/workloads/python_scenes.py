"""Calls getppid() from many kinds of Python stack, and prints each as the interpreter sees it."""

import asyncio
import ctypes
import gc
import json
import os
import random
import sys
import threading


def mark():
    """Its line is the same at the call and in the interpreter's own walk."""
    frames, frame = [], sys._getframe()
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append([name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    frames[0][2] = (os.getppid(), sys._getframe().f_lineno)[1]
    print(json.dumps({"tid": threading.get_native_id(), "frames": frames}), flush=True)


class Basket:
    def __init__(self, is_last):
        if is_last:
            self.fill()

    def fill(self):
        mark()


def constructors():
    # The interpreter specialises the call once it is hot.
    for count in range(1000):
        Basket(count in (0, 999))


def through_c():
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(left, right):
        mark()
        return 0

    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)


def generators():
    def inner():
        yield mark()
        yield mark()

    def outer():
        yield from inner()

    return [each for each in outer()]


def coroutines():
    async def fetch():
        await asyncio.sleep(0)
        mark()

    async def handle():
        await fetch()

    asyncio.run(handle())


def recursion(depth=500):
    return recursion(depth - 1) if depth else mark()


def forked():
    if not os.fork():
        mark()
        os._exit(0)
    os.wait()


def threaded():
    thread = threading.Thread(target=mark)
    thread.start()
    thread.join()


def scripts():
    for name in ("größe", "размер", "𠀀"):
        exec(compile(f"def {name}():\n mark()\n{name}()", f"{name}.py", "exec"))


def long_function():
    exec(compile("x = 1\n" * 3000 + "mark()", "long.py", "exec"))


def freed_code():
    """Each function takes the memory of the one before."""
    for number in range(100, 400):
        space = {"mark": mark}
        exec(compile(f"def f{number // 2}():\n mark()", f"{number}.py", "exec"), space)
        space.pop(f"f{number // 2}")()


def finalizer():
    class Knot:
        def __del__(self):
            mark()

    knot = Knot()
    knot.loop = knot
    del knot
    gc.collect()


def damaged(damage):
    """Points this frame at a false caller for the time of one call."""
    frame = ctypes.c_uint64.from_address(id(sys._getframe()) + 24).value
    caller = ctypes.c_uint64.from_address(frame + (48 if sys.version_info < (3, 12) else 8))
    words = (ctypes.c_uint64 * 512)()
    choices = [ctypes.addressof(words), id(words), id("text"), id(int), -1, 8]
    words[:] = [random.choice(choices) + random.choice([0, 0, 64]) for _ in words]
    real = caller.value
    caller.value = {"cycle": frame, "unmapped": 8, "noise": ctypes.addressof(words)}[damage]
    os.getppid()
    caller.value = real


def damage():
    for kind in ["cycle", "unmapped"] + ["noise"] * 200:
        damaged(kind)


def too_deep():
    sys.setrecursionlimit(3000)
    recursion(2000)


def pause():
    os.getpgrp()
    print("ready", flush=True)
    input()


for scene in sys.argv[1:]:
    globals()[scene]()
