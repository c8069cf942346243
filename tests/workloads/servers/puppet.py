"""A server that does what each line of its input says, and answers with the time when it has."""

import socket
import sys
import time

listener = socket.socket(fileno=int(sys.argv[1]))
names = {"listener": listener}
exec("import os, select, socket, threading, time", names)
for line in sys.stdin:
    exec(line, names)
    print(time.monotonic_ns(), flush=True)
