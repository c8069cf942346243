import time


def app(environment, start_response):
    _, _, milliseconds = environment["PATH_INFO"].partition("/sleep/")
    if milliseconds:
        time.sleep(int(milliseconds) / 1000)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
