"""One file that holds a site: its rows as JSON lines, the migrations that they follow, and its secret."""

import base64
import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from django.apps import apps
from django.apps.registry import Apps
from django.conf import settings
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import IntegrityError, OperationalError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import BinaryField, DateTimeField, JSONField, Model, TextField
from django.db.models.functions import Cast
from pydantic_core import from_json

from annotation.errors import Refused
from annotation.lib.bulk import BATCH_ROWS, batches, insert_rows, more_memory, snapshot
from annotation.lib.files import replacing
from annotation.lib.locks import exclusive
from annotation.startup import migrated

FORMAT_VERSION = 1
APPS = ("annotation", "generation")
MANIFEST = "manifest.json"
READ_BYTES = 1_000_000  # an archive's own reader finds lines slowly


def back_up(path: Path) -> int:
    if path.exists():
        raise Refused(f"{path} exists. Give the backup a new name.")
    models = [model for app in APPS for model in apps.get_app_config(app).get_models()]
    with replacing(path) as draft:
        draft.touch(mode=0o600)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive, snapshot():
            tables = {model._meta.label_lower: _save(archive, model) for model in models}
            leaves = [leaf for leaf in MigrationExecutor(connection).loader.graph.leaf_nodes() if leaf[0] in APPS]
            manifest = {
                "format_version": FORMAT_VERSION,
                "migrations": leaves,
                "secret": settings.SECRET_KEY,
                "tables": tables,
            }
            archive.writestr(MANIFEST, json.dumps(manifest))
        with draft.open("rb") as written:
            os.fsync(written.fileno())
    return sum(table["rows"] for table in tables.values())


def _save(archive: zipfile.ZipFile, model: type[Model]) -> dict[str, Any]:
    """Its entry in the manifest. Fields that the database holds as JSON come last, and are copied as they are."""
    as_json = [field.attname for field in model._meta.concrete_fields if isinstance(field, JSONField)]
    plain = [field.attname for field in model._meta.concrete_fields if field.attname not in as_json]
    rows = model._base_manager.order_by("pk").values_list(*plain, *(Cast(name, TextField()) for name in as_json))

    def line(row: tuple[Any, ...]) -> str:
        texts = [text or "null" for text in row[len(plain) :]]
        return ", ".join([_encoder.encode(row[: len(plain)]).removesuffix("]"), *texts]) + "]\n"

    count = 0
    with archive.open(f"{model._meta.label_lower}.jsonl", "w", force_zip64=True) as file:
        for batch in batches(rows.iterator(BATCH_ROWS), BATCH_ROWS):
            file.write("".join(map(line, batch)).encode())
            count += len(batch)
    return {"fields": [*plain, *as_json], "rows": count}


def restore(path: Path) -> int:
    with exclusive("restore", wait=False) as is_alone:
        if not is_alone:
            raise Refused("Another restore into this site is running.")
        with migrated(), _written_once(), more_memory():
            return _restore(path)


@contextmanager
def _written_once() -> Iterator[None]:
    """SQLite's log has every page written twice. A journal does not, but cannot be had while the site is running."""
    if connection.vendor != "sqlite":
        yield
        return
    with suppress(OperationalError), connection.cursor() as cursor:
        cursor.execute("PRAGMA journal_mode = DELETE")
    try:
        yield
    finally:
        connection.close()  # the next one turns the log on again


def _restore(path: Path) -> int:
    """Rows go into the schema that they were saved from, and later migrations then carry them forward."""
    _require_empty(apps)
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            executor = MigrationExecutor(connection)
            leaves = [tuple(leaf) for leaf in manifest["migrations"]]
            if manifest["format_version"] > FORMAT_VERSION or any(
                leaf not in executor.loader.graph.nodes for leaf in leaves
            ):
                raise Refused(f"{path} was made by a later version. Upgrade Latent Jury to restore it.")
            if os.environ.get("LATENTJURY_SECRET_KEY", "") not in ("", manifest["secret"]):
                raise Refused("LATENTJURY_SECRET_KEY is not the backup's, so every link would break. Unset it.")
            executor.migrate(leaves)
            registry = executor.loader.project_state(leaves).apps
            with transaction.atomic():
                _require_empty(registry)  # a running site may have been used meanwhile
                models = {registry.get_model(label): table for label, table in manifest["tables"].items()}
                for model, table in models.items():
                    _load(archive, model, table["fields"])
                with connection.cursor() as cursor:
                    for statement in connection.ops.sequence_reset_sql(no_style(), list(models)):
                        cursor.execute(statement)
                with replacing(settings.SECRET_KEY_FILE) as draft:
                    draft.touch(mode=0o600)
                    draft.write_text(manifest["secret"])
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, IntegrityError) as error:
        raise Refused(f"{path} is damaged, or is not a backup of Latent Jury: {error}") from error
    finally:
        call_command("migrate", verbosity=0)
    return sum(table["rows"] for table in models.values())


def _require_empty(registry: Apps) -> None:
    rounds = registry.get_model("annotation.Round")._base_manager
    users = registry.get_model("annotation.User")._base_manager
    if rounds.exists() or users.exists():
        raise Refused("This site already has rounds or users. Restore into an empty home or database.")


def _load(archive: zipfile.ZipFile, model: type[Model], names: list[str]) -> None:
    fields = [model._meta.get_field(name) for name in names]
    encoded = [(index, field) for index, field in enumerate(fields) if isinstance(field, BinaryField | DateTimeField)]

    def decoded(line: bytes) -> list[Any]:
        row = from_json(line)
        for index, field in encoded:
            row[index] = field.to_python(row[index])
        return row

    model._base_manager.all().delete()  # a worker may already have signed in
    with archive.open(f"{model._meta.label_lower}.jsonl") as file:
        insert_rows(model, names, map(decoded, io.BufferedReader(file, READ_BYTES)))  # type: ignore[type-var]


def _plain(value: datetime | bytes | memoryview) -> str:
    return value.isoformat() if isinstance(value, datetime) else base64.b64encode(value).decode()


_encoder = json.JSONEncoder(default=_plain)
