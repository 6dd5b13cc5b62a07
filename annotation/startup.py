"""What a command checks before it uses the database: that it is whole, this computer's, and this secret key's."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from django.utils.crypto import salted_hmac

from annotation.errors import Refused
from annotation.lib.files import replacing
from annotation.lib.locks import exclusive, writing
from annotation.models import Annotator, Round, SecretKey, User
from annotation.panel.crowd import participant_fingerprint

HOST_LEASE_SECONDS = 60
RESTORE_DATABASE = "Put it back from a copy, or restore a backup into an empty LATENTJURY_HOME."


def prepare_database(*, uses_secret: bool = True) -> None:
    with migrated():
        # With PostgreSQL, a worker on another computer has a home and a key of its own.
        if uses_secret or connection.vendor == "sqlite":
            _require_own_secret()


@contextmanager
def migrated() -> Iterator[None]:
    """No other command starts meanwhile."""
    with exclusive("migrate"):
        _require_usable_file()
        _migrate_if_needed()
        _claim_file()
        yield


def _migrate_if_needed() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", verbosity=0)


def _require_usable_file() -> None:
    """SQLite's locks do not reach across a network file system, where a cluster's home folders usually are."""
    if connection.vendor != "sqlite" or not settings.HOST_FILE.exists():
        return
    host = settings.HOST_FILE.read_text()
    if host != socket.gethostname() and time.time() - settings.HOST_FILE.stat().st_mtime < HOST_LEASE_SECONDS:
        raise Refused(
            f"{host} is using this SQLite database, or did within a minute, and a second computer could corrupt it. "
            "To work from several computers, set DATABASE_URL to a PostgreSQL server."
        )
    database = Path(connection.settings_dict["NAME"])
    if not database.stat().st_size:
        raise Refused(f"The database {database} has been emptied. {RESTORE_DATABASE}")


@cache
def _claim_file() -> None:
    """For as long as this process lives."""
    if connection.vendor != "sqlite":
        return
    with replacing(settings.HOST_FILE) as draft:
        draft.write_text(socket.gethostname())

    def renew() -> None:
        while True:
            time.sleep(HOST_LEASE_SECONDS / 4)
            with suppress(OSError):
                settings.HOST_FILE.touch()

    threading.Thread(target=renew, daemon=True).start()


def adopt_secret() -> None:
    """Carry on with the present key. Crowd participants stay the same people."""
    with writing():
        for person in Annotator.objects.exclude(participant="").order_by("pk"):
            fingerprint = participant_fingerprint(person.platform_id or person.name)
            if not Annotator.objects.filter(round=person.round_id, participant=fingerprint).exists():
                Annotator.objects.filter(pk=person.pk).update(participant=fingerprint)
        _record_secret()


def _require_own_secret() -> None:
    recorded = SecretKey.objects.values_list("fingerprint", flat=True).first()
    if recorded == _fingerprint():
        return
    is_another_key = _has_links(before=timezone.now()) if recorded else _is_newer_than_links()
    if is_another_key:
        if settings.SECRET_KEY_IS_NEW:
            settings.SECRET_KEY_FILE.unlink()
        raise Refused(
            "The secret key that this site's links were made with is missing, or has been replaced. "
            f"Restore {settings.SECRET_KEY_FILE}, or set LATENTJURY_SECRET_KEY; a backup has the key in its "
            "manifest.json. If it is lost for good, run `latentjury accept_secret`, and send everyone a new link."
        )
    with writing():
        _record_secret()


def _is_newer_than_links() -> bool:
    """For a database that has not recorded its key yet."""
    if not settings.SECRET_KEY_IS_NEW:
        return False
    return _has_links(before=datetime.fromtimestamp(settings.SECRET_KEY_FILE.stat().st_mtime, UTC))


def _has_links(*, before: datetime) -> bool:
    return User.objects.filter(date_joined__lt=before).exists() or Round.objects.filter(opened_at__lt=before).exists()


def _record_secret() -> None:
    SecretKey.objects.all().delete()
    SecretKey.objects.create(fingerprint=_fingerprint())


def _fingerprint() -> str:
    return salted_hmac("fingerprint", "", algorithm="sha256").hexdigest()
