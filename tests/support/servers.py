"""Real servers of a test's own, on loopback, which it can stop, freeze and restart."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.site import wait_until


def program(name):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    found = found or next(iter(sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), reverse=True)), None)
    return str(found) if found else pytest.skip(f"needs {name}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Redis:
    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = [program("redis-server"), "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
        wait_until(lambda: is_listening(self.port))
        return self

    def stop(self, *_):
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, stop


class Postgres:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"

    def run(self, name, *arguments):
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        command = [program(name), "-D", self.folder, *arguments]
        subprocess.run(command, user=user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        self.run("pg_ctl", "-w", "-l", "log", "-o", f"-p {self.port} -h 127.0.0.1 -k {self.folder}", "start")

    def stop(self):
        if Path(self.folder, "postmaster.pid").exists():
            self.run("pg_ctl", "-w", "-m", "immediate", "stop")


@contextmanager
def postgres():
    program("initdb")
    with tempfile.TemporaryDirectory() as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "postgres")
        server = Postgres(folder)
        server.run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.stop()
