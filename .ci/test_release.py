"""The project as its users install it. These take minutes, so only CI runs them."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.rounds import SMALL_STUDY
from tests.support.servers import free_port, is_listening
from tests.support.site import Site, fresh_database, wait_until

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The environment that the Dockerfile builds. The later installs replace the project in it."""
    target = tmp_path_factory.mktemp("image")
    assert 'sh /source/docker/install.sh /source /opt/latentjury "$TORCH"' in (ROOT / "docker/Dockerfile").read_text()
    run("sh", ROOT / "docker/install.sh", ROOT, target, "cpu", env=os.environ | {"TORCH_CPU_INDEX": ""})
    return target


def test_the_compose_file_is_valid_and_its_commands_run_a_round(image, tmp_path):
    compose = ["docker-compose", "-f", ROOT / "docker/compose.yaml", "--profile", "gpu", "config"]
    services = yaml.safe_load(run(*compose, env=os.environ | {"POSTGRES_PASSWORD": "test"}))["services"]
    assert set(services) == {"migrate", "site", "worker", "gpu-worker", "postgres", "redis"}
    with pytest.raises(AssertionError, match="Set POSTGRES_PASSWORD"):
        run(*compose)

    port = str(free_port())
    start = json.loads(re.search(r"^CMD (.*)", (ROOT / "docker/Dockerfile").read_text(), re.MULTILINE)[1])
    with fresh_database() as url:
        shared = {"DATABASE_URL": url, "REDIS_URL": os.environ["TEST_REDIS_URL"]}
        # The worker has a home of its own, as it would on another machine.
        with Site(tmp_path / "site", **shared) as site, Site(tmp_path / "worker", **shared) as worker:
            site.command = worker.command = [image / "bin/latentjury"]
            site.run(*services["migrate"]["command"])
            site.start(*({"8000": port, "0.0.0.0": "127.0.0.1"}.get(word, word) for word in start))
            worker.start(*services["worker"]["command"])
            wait_until(lambda: is_listening(int(port)))
            _, _, *check = services["site"]["healthcheck"]["test"]
            run(image / "bin/python", *(word.replace("8000", port) for word in check))
            site.run("create_round", site.study_file(SMALL_STUDY))
            wait_until(lambda: json.loads(site.run("manage_round", "small"))["state"] == "ready")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_empty_folder_beside_a_users_own_analysis(image, source, tmp_path):
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+file://{ROOT}"
    run(image / "bin/pip", "uninstall", "--yes", "latentjury")
    run(image / "bin/pip", "install", package)
    with Site(tmp_path / "empty") as site:
        site.command = [image / "bin/latentjury"]
        (site.folder / "analysis.py").write_text("raise SystemExit('the wrong analysis')")
        demo = site.serve(command="demo")
        assert demo.log.read_text().count("/join/") == 12
        token = site.invite("starter")[0]["token"]
        assert site.answer(token, site.next_task(token, "starter"), "starter")[1]["total"] == 75
        assert [site.request("GET", path)[0] for path in ("/sign-in/", "/static/annotation/judge.js")] == [200, 200]
        assert json.loads(site.run("tables", "starter-simulated", "--format", "json"))["answers"] == 900
        os.killpg(demo.pid, signal.SIGINT)
        assert demo.wait(30) == 0
        wait_until(lambda: not site.family(demo), 10)
