"""An asyncio server whose /timer waits for one, and whose /peer/PORT asks another server."""

import asyncio
import contextlib
import sys


async def answer(route, argument=None):
    if route == "timer":
        await asyncio.sleep(0.12)
    elif route == "peer":
        reader, writer = await asyncio.open_connection("127.0.0.1", argument)
        writer.write(b"GET /sleep/120 HTTP/1.0\r\n\r\n")
        await reader.read()
        writer.close()


async def converse(reader, writer):
    with contextlib.suppress(EOFError):
        while request := await reader.readuntil(b"\r\n\r\n"):
            await answer(*request.decode().split()[1].split("/")[1:])
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


async def serve():
    await (await asyncio.start_server(converse, "127.0.0.1", int(sys.argv[1]))).serve_forever()


asyncio.run(serve())
