"""Passes each request's path on to the Redis on the port $REDIS, as a command."""

import os
import socket

redis = socket.create_connection(("127.0.0.1", int(os.environ["REDIS"]))).makefile("rwb")


def ask_redis(words):
    redis.write(" ".join(words).encode() + b"\r\n")
    redis.flush()
    return redis.readline()


def app(environment, start_response):
    answer = ask_redis(environment["PATH_INFO"].split("/")[1:])
    start_response("200 OK", [("Content-Length", str(len(answer)))])
    return [answer]
