"""Taking turns. SQLite has one writer at a time, so whoever writes for long must let answers in between."""

import fcntl
import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.db import connection, transaction

from annotation.lib.bulk import more_memory

TURN_SECONDS = 0.1
PAUSE_SECONDS = 0.005


@contextmanager
def writing() -> Iterator[None]:
    """A transaction. SQLite's writers wait by sleeping ever longer, so they queue at a file lock, which wakes them."""
    with ExitStack() as stack:
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            queue = stack.enter_context((settings.HOME / "answer.lock").open("ab", 0))
            fcntl.flock(queue, fcntl.LOCK_EX)
        stack.enter_context(transaction.atomic())
        yield


@contextmanager
def writing_in_turns() -> Iterator[Callable[[], None]]:
    """For long work. Yields a function to call between its steps, which on SQLite commits and lets others write.

    So the work is not atomic, and must stay out of sight until its last step. No cursor may be open at a call.
    """
    with more_memory(), ExitStack() as turn:
        turn.enter_context(writing())
        began = time.monotonic()

        def give_way() -> None:
            nonlocal began
            if connection.vendor == "sqlite" and time.monotonic() - began > TURN_SECONDS:
                turn.close()
                time.sleep(PAUSE_SECONDS)
                turn.enter_context(writing())
                began = time.monotonic()

        yield give_way


@contextmanager
def exclusive(name: str, *, wait: bool = True) -> Iterator[bool]:
    """A lock that blocks no writer, and ends with its process. Yields whether it is held."""
    number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
    lock = _file_lock if connection.vendor == "sqlite" else _advisory_lock
    with lock(number, wait) as held:
        yield held


@contextmanager
def _file_lock(number: int, wait: bool) -> Iterator[bool]:
    folder = settings.HOME / "locks"
    folder.mkdir(exist_ok=True)
    with (folder / f"{number:x}").open("ab", 0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            held = False
        else:
            held = True
        yield held


@contextmanager
def _advisory_lock(number: int, wait: bool) -> Iterator[bool]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT TRUE, pg_advisory_lock(%s)" if wait else "SELECT pg_try_advisory_lock(%s)", [number])
        held = cursor.fetchone()[0]
    try:
        yield held
    finally:
        if held and connection.is_usable():
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [number])
