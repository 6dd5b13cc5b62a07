"""A site run through its command line, as its users run it."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import psutil
import psycopg
import tomli_w

from tests.support.tasks import task_lines, write_lines

LATENTJURY = Path(sys.executable).with_name("latentjury")
SITE_VARIABLES = ("LATENTJURY_", "DJANGO_", "DATABASE_URL", "REDIS_URL", "EMAIL_URL")


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return result


@contextmanager
def fresh_database(server=None):
    """The URL of an empty PostgreSQL database, or "" for SQLite."""
    server = os.environ.get("TEST_DATABASE_URL", "") if server is None else server
    if not server:
        yield ""
        return
    name = f"site_{uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    yield urlsplit(server)._replace(path=f"/{name}").geturl()
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Site:
    def __init__(self, folder, **variables):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.home, self.processes, self.port = folder, folder / "home", [], 0
        self.command = [LATENTJURY]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(SITE_VARIABLES)}
        self.env = {**inherited, "LATENTJURY_HOME": str(self.home), **variables}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            self.kill(process)

    def attempt(self, *arguments):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=600)

    def run(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, *arguments):
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        with log.open("w") as file:
            command = [*self.command, *map(str, arguments)]
            process = subprocess.Popen(
                command, env=self.env, cwd=self.folder, stdout=file, stderr=file, start_new_session=True
            )
        process.log = log
        self.processes.append(process)
        return process

    def serve(self, *options, command="serve"):
        process = self.start(command, "--port", self.port, *options)
        wait_until(lambda: "Serving at" in process.log.read_text() or process.poll() is not None, 400)
        assert process.poll() is None, process.log.read_text()
        self.port = int(re.search(r"\d+$", (self.home / "served-at").read_text())[0])
        assert self.request("GET", "/healthz")[0] == 200
        return process

    @staticmethod
    def kill(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    @staticmethod
    def family(process):
        """The living processes of its group."""
        found = []
        for other in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(other.pid) == process.pid and other.status() != psutil.STATUS_ZOMBIE:
                    found.append(other)
        return found

    def request(self, method, path, token="", body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            content = response.read()
        finally:
            connection.close()
        return response.status, json.loads(content) if "json" in response.getheader("Content-Type", "") else content

    def next_task(self, token, round="trial"):
        return self.request("GET", f"/api/v1/rounds/{round}/next/", token)[1]["task"]

    def answer(self, token, task, round="trial", **fields):
        body = {"task": task["id"], "verdict": "no", **fields}
        return self.request("POST", f"/api/v1/rounds/{round}/answers/", token, body)

    def invite(self, round="trial"):
        return json.loads(self.run("invite", round, "--format", "json"))

    def import_tasks(self, annotators=5, name="trial", options=(), **shape):
        tasks = write_lines(self.folder / "tasks.jsonl", task_lines(**shape))
        self.run("import_round", name, tasks, "--annotators", annotators, *options)

    def study_file(self, study):
        path = self.folder / f"{study['name']}.toml"
        path.write_text(tomli_w.dumps(study))
        return path

    def exported(self, round, filename):
        folder = self.folder / uuid4().hex
        self.run("export_round", round, folder, "--only", filename)
        return (folder / filename).read_text(encoding="utf-8")
