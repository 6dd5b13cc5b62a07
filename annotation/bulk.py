"""Reading and storing many rows at once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.models import BinaryField, DateTimeField, JSONField, Model

BATCH_ROWS = 2000


@contextmanager
def snapshot() -> Iterator[None]:
    """Every read sees the database as it was at the first, and no writer waits."""
    connection: Any = connections[DEFAULT_DB_ALIAS]
    connection.ensure_connection()
    outermost, mode = not connection.in_atomic_block, getattr(connection, "transaction_mode", None)
    connection.transaction_mode = None  # SQLite's; IMMEDIATE would hold the write lock
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            if connection.vendor == "postgresql" and outermost:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    finally:
        connection.transaction_mode = mode


def insert_rows(model: type[Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """The other fields take their defaults.

    `bulk_create` takes several times longer, and on SQLite nobody can answer in any round until it is done.
    """
    connection = connections[DEFAULT_DB_ALIAS]
    known = {name: field for field in model._meta.concrete_fields for name in (field.name, field.attname)}
    given = [known[name] for name in names]
    others = [field for field in model._meta.concrete_fields if field not in given and not field.primary_key]

    def stored(field: Any, values: Sequence[Any]) -> Sequence[Any]:
        needs_adapting = isinstance(field, BinaryField | DateTimeField | JSONField)
        return [field.get_db_prep_save(value, connection) for value in values] if needs_adapting else values

    table, *columns = map(connection.ops.quote_name, (model._meta.db_table, *(str(f.column) for f in given + others)))
    remaining, count = iter(rows), 0
    with connection.cursor() as cursor:
        while batch := list(islice(remaining, BATCH_ROWS)):
            count += len(batch)
            values = [*zip(*batch, strict=True), *([field.get_default() for _ in batch] for field in others)]
            ready = zip(*map(stored, given + others, values), strict=True)
            if connection.vendor == "postgresql":
                with (
                    connection.wrap_database_errors,
                    cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy,
                ):
                    for row in ready:
                        copy.write_row(row)
            else:
                cursor.executemany(
                    f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))})",
                    list(ready),
                )
    if connection.vendor == "postgresql" and count > BATCH_ROWS:
        # Prepared statements keep the plans that suited a small table until its statistics change.
        transaction.on_commit(lambda: connection.cursor().execute(f"ANALYZE {table}"), robust=True)
