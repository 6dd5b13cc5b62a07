"""waitress, on a listening socket that `serve` hands down.

It reads each request whole, and buffers each reply, so a slow or stalled connection never holds a thread.
"""

import gc
import re
import signal
import socket
import sys
from typing import Any

from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher

from evalsite.cli import collect_rarely
from evalsite.limits import body_limit
from evalsite.running.lifeline import stop_with_parent
from evalsite.wsgi import application

THREADS = 4  # for annotators, and as many again for staff
ANNOTATORS_PATHS = re.compile(r"/(judge|join|crowd|static)/|/healthz|/api/v1/rounds/[^/]+/(next|answers|consent)/")
# An answer takes the interpreter's lock dozens of times, and beside a busy thread waits this long for it each time.
SWITCH_SECONDS = 0.0005
MOST_CONNECTIONS = 2000
MOST_BUFFERED_BYTES = 4_000_000_000  # of one reply; beyond the first megabyte they are on disk
IDLE_SECONDS = 300


class Parser(HTTPRequestParser):
    path: str
    headers: dict[str, str]

    def parse_header(self, header_plus: bytes) -> None:
        """A body past the limit is left unread, and the site refuses it by its stated length."""
        super().parse_header(header_plus)
        if self.content_length > body_limit(self.path):
            self.body_rcv = None
            self.content_length = 0
            self.expect_continue = False
            self.headers["CONNECTION"] = "close"


class Channel(HTTPChannel):
    parser_class = Parser


class TwoPools(ThreadedTaskDispatcher):
    """Annotators have threads of their own, which no number of reports and downloads can occupy."""

    def __init__(self) -> None:
        super().__init__()
        self.set_thread_count(THREADS)
        self.for_staff = ThreadedTaskDispatcher()
        self.for_staff.set_thread_count(THREADS)

    def add_task(self, task: Any) -> None:
        if ANNOTATORS_PATHS.match(getattr(task.requests[0], "path", "")):
            super().add_task(task)
        else:
            self.for_staff.add_task(task)


def serve(descriptor: int) -> None:
    server = create_server(
        application,
        sockets=[socket.socket(fileno=descriptor)],
        _dispatcher=TwoPools(),
        connection_limit=MOST_CONNECTIONS,
        channel_timeout=IDLE_SECONDS,
        outbuf_high_watermark=MOST_BUFFERED_BYTES,
        asyncore_use_poll=True,
        backlog=MOST_CONNECTIONS,
        clear_untrusted_proxy_headers=False,  # the settings decide whether X-Forwarded-Proto counts
        log_socket_errors=False,
        ident="",
    )
    server.channel_class = Channel  # type: ignore[union-attr]
    server.run()


if __name__ == "__main__":
    stop_with_parent()
    collect_rarely()
    gc.freeze()  # all that has been loaded stays for good
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # waitress then lets annotators' requests finish
    sys.setswitchinterval(SWITCH_SECONDS)
    serve(int(sys.argv[1]))
