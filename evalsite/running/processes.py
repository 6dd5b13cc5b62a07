"""The site and a worker as child processes, which start again if they die and never outlive their parent."""

import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, field
from types import TracebackType
from typing import Self

from django.conf import settings

from annotation.errors import Refused
from annotation.lib.files import replacing

STOP_SECONDS = 5
# A child that keeps dying this soon after its start will never work.
STARTUP_SECONDS = 10
MOST_FAILED_STARTS = 5


@dataclass
class Child:
    name: str
    arguments: list[str]
    sockets: tuple[int, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    failed_starts: int = 0
    started_at: float = field(init=False)
    process: subprocess.Popen[bytes] = field(init=False)

    def start(self) -> None:
        # -P keeps a user's own analysis.py, in the working folder, from replacing ours.
        command = [sys.executable, "-P", "-m", *self.arguments]
        # The child inherits the mask, so Ctrl-C reaches only the supervisor, which then stops it in good order.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=self.sockets,
                env={**self.variables, **os.environ},
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self.started_at = time.monotonic()


class Supervisor:
    def __init__(self) -> None:
        self.children: dict[str, Child] = {}
        self.listener: socket.socket | None = None

    def __enter__(self) -> Self:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        return self

    def start_worker(self) -> None:
        self._start(Child("worker", ["evalsite", "worker", "--supervised"]))

    def start_site(self, host: str, port: int) -> str:
        if host not in ("127.0.0.1", "localhost", "::1", "0.0.0.0", "::") and not settings.PUBLIC_URL:
            raise Refused(f"To listen on {host}, set LATENTJURY_PUBLIC_URL to the address that people will use.")
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self.listener = socket.create_server((host, port), family=family, backlog=2048)
        except (OSError, OverflowError) as error:
            cause = str(error).partition(" (while")[0].rstrip(".")
            raise Refused(f"Cannot listen on {host}, port {port}: {cause}. Choose another with --port.") from error
        address = f"http://{'[::1]' if ':' in host else '127.0.0.1'}:{self.listener.getsockname()[1]}"
        with replacing(settings.HOME / "served-at") as draft:
            draft.write_text(address)
        descriptor = self.listener.fileno()
        one_heap = {"MALLOC_ARENA_MAX": "1"}  # glibc would give each thread a heap of its own
        for number in range(1, settings.WEB_PROCESSES + 1):
            self._start(
                Child(f"web process {number}", ["evalsite.running.webserver", str(descriptor)], (descriptor,), one_heap)
            )
        return settings.PUBLIC_URL or address

    def _start(self, child: Child) -> None:
        if child.name not in self.children:
            child.start()
            self.children[child.name] = child

    def restart_dead(self) -> None:
        for child in self.children.values():
            if child.failed_starts >= MOST_FAILED_STARTS or (code := child.process.poll()) is None:
                continue
            young = code > 0 and time.monotonic() - child.started_at < STARTUP_SECONDS
            child.failed_starts = child.failed_starts + 1 if young else 0
            if child.failed_starts >= MOST_FAILED_STARTS:
                self._give_up(child)
                continue
            print(f"The {child.name} stopped (status {code}); starting it again.", file=sys.stderr)
            child.start()

    def _give_up(self, child: Child) -> None:
        message = f"The {child.name} keeps stopping as soon as it starts; its messages are above."
        if child.name != "worker" or self.listener is None:
            raise Refused(message)
        print(f"{message} The site carries on without it.", file=sys.stderr)  # annotators need no worker

    def run_until_stopped(self) -> None:
        try:
            while True:
                time.sleep(0.5)
                self.restart_dead()
        except KeyboardInterrupt:
            pass

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_IGN)
        for child in self.children.values():
            child.process.terminate()
        for child in self.children.values():
            try:
                child.process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                child.process.kill()
                child.process.wait()
        if self.listener:
            self.listener.close()
