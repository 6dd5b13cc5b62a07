"""A site whose files or settings are not as they should be."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured

from evalsite import environment
from tests.support.rounds import SMALL_STUDY
from tests.support.site import Site, wait_until

BACKUP = Path(__file__).parents[1] / "stored/release-0.2.0/backup.zip"


@pytest.fixture
def on_sqlite(tmp_path):
    with Site(tmp_path) as site:
        yield site


def refusal(site, *arguments):
    done = site.attempt(*arguments)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    return done.stderr


def patched(site, code):
    """From now on, each of the site's processes runs this first."""
    (site.folder / "patch").mkdir()
    (site.folder / "patch/sitecustomize.py").write_text(code)
    site.env["PYTHONPATH"] = str(site.folder / "patch")


def test_a_lost_secret_key_is_not_silently_replaced(site):
    site.run("restore", BACKUP)
    key = site.home / "secret-key"
    kept = key.read_bytes()
    key.unlink()
    assert "is missing, or has been replaced" in refusal(site, "invite", "crowd")
    assert not key.exists()
    key.write_bytes(b"")
    assert "is empty or damaged" in refusal(site, "invite", "crowd")
    key.write_bytes(kept)
    site.run("invite", "crowd")
    key.write_text("another key")
    assert "accept_secret" in refusal(site, "invite", "crowd")


def test_after_a_key_is_lost_for_good_a_participant_is_still_the_same_person(site):
    site.run("restore", BACKUP)
    (site.home / "secret-key").unlink()
    site.run("accept_secret")
    site.serve("--no-worker")
    link = "/crowd/" + site.invite("crowd")[0]["link"].split("/crowd/")[1]
    assert site.request("GET", f"{link}?participant=p2")[0] == 302
    assert len(json.loads(site.run("manage_round", "crowd"))["panel"]) == 2


@pytest.mark.parametrize("size", [0, 50, 20_000])
def test_a_truncated_database_says_what_to_restore(on_sqlite, size):
    on_sqlite.import_tasks()
    os.truncate(on_sqlite.home / "latentjury.sqlite3", size)
    assert "restore a backup" in refusal(on_sqlite, "invite", "trial")


def test_a_second_host_is_kept_off_an_sqlite_file_in_use(on_sqlite):
    on_sqlite.import_tasks()
    patched(on_sqlite, "import socket; socket.gethostname = lambda: 'node-2'")
    assert "PostgreSQL" in refusal(on_sqlite, "worker")
    os.utime(on_sqlite.home / "database-host", (0, 0))
    assert len(on_sqlite.invite()) == 5


def test_of_two_restores_at_once_one_is_refused(site):
    restores = [site.start("restore", BACKUP) for _ in range(2)]
    assert sorted(process.wait(120) for process in restores) == [0, 1]
    assert json.loads(site.run("manage_round", "kept"))["answers"]["answered"] == 9


def test_the_site_outlives_a_worker_that_cannot_start(site):
    patched(site, "import os, sys\nif 'worker' in sys.orig_argv: os._exit(1)")
    serve = site.serve()
    wait_until(lambda: "carries on without it" in serve.log.read_text())
    assert site.request("GET", "/healthz")[0] == 200


def test_a_worker_ends_with_a_failure_after_a_cuda_error(site):
    site.run("create_round", site.study_file(SMALL_STUDY))
    launcher = site.folder / "launch.py"
    launcher.write_text(
        "import django; django.setup(); import generation.jobs.steps\n"
        "def fail(*_): raise RuntimeError('CUDA error: an illegal memory access')\n"
        "generation.jobs.steps.run_job = fail\n"
        "from evalsite.cli import main; main()"
    )
    site.env["DJANGO_SETTINGS_MODULE"] = "evalsite.settings"
    site.command = [sys.executable, launcher]
    assert site.start("worker").wait(120) == 1


def test_the_draft_of_a_killed_writer_goes_with_the_next_file(on_sqlite):
    script = "import os, pathlib; from annotation.lib.files import replacing\n"
    script += "with replacing(pathlib.Path('backups/first.zip')) as draft: draft.touch(); os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-c", script], cwd=on_sqlite.folder).returncode == -signal.SIGKILL
    on_sqlite.run("backup", "backups/second.zip")
    assert [path.name for path in (on_sqlite.folder / "backups").iterdir()] == ["second.zip"]


def test_a_killed_import_shows_nothing_and_is_cleared_away(on_sqlite):
    site = on_sqlite
    site.import_tasks(name="other")
    patched(
        site,
        "import os, time\n"
        "if os.environ.get('DIE'):\n"
        "    import annotation.lib.locks as locks; locks.TURN_SECONDS = 0; sleep = time.sleep\n"
        "    time.sleep = lambda pause: os.kill(os.getpid(), 9) if pause == locks.PAUSE_SECONDS else sleep(pause)",
    )
    site.env["DIE"] = "1"
    with pytest.raises(AssertionError):
        site.import_tasks(directions=100)
    del site.env["DIE"]
    database = sqlite3.connect(site.home / "latentjury.sqlite3")
    assert database.execute("SELECT COUNT(*) FROM annotation_direction").fetchall() == [(204,)]
    assert "The rounds are: other." in refusal(site, "invite", "trial")
    site.import_tasks()
    assert database.execute("SELECT COUNT(*) FROM annotation_direction").fetchall() == [(8,)]


def settings_with(site, names, **variables):
    script = f"from evalsite.running import celery; from evalsite import settings as s; print({names})"
    env = site.env | variables | {"DJANGO_SETTINGS_MODULE": "evalsite.settings"}
    return subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True).stdout.strip()


def test_a_secret_key_may_begin_with_a_dollar(on_sqlite):
    assert settings_with(on_sqlite, "s.SECRET_KEY", LATENTJURY_SECRET_KEY="$HOME") == "$HOME"


def test_a_secure_redis_must_show_a_certificate(on_sqlite):
    names = "celery.app.connection().ssl['ssl_cert_reqs'].name"
    assert settings_with(on_sqlite, names, REDIS_URL="rediss://localhost/0") == "CERT_REQUIRED"


def test_hsts_is_short_and_for_this_host_alone(on_sqlite):
    names = "s.SECURE_HSTS_SECONDS, hasattr(s, 'SECURE_HSTS_INCLUDE_SUBDOMAINS')"
    assert settings_with(on_sqlite, names, LATENTJURY_PUBLIC_URL="https://jury.example.org") == "3600 False"


@pytest.mark.parametrize("password", ["hunter/2", "12/hunter", "hunter#2", "hunter[2"])
def test_a_faulty_address_is_refused_without_its_password(monkeypatch, password):
    monkeypatch.setenv("SOME_URL", f"postgres://jury:{password}@localhost/jury")
    with pytest.raises(ImproperlyConfigured, match="write / as %2F") as caught:
        environment.url("SOME_URL", ["postgres"], "an example")
    assert "hunter" not in str(caught.value)
