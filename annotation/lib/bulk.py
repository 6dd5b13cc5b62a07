"""Reading and storing many rows at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.models import BinaryField, DateTimeField, Expression, F, JSONField, Model, QuerySet
from django.db.models.functions import Collate
from pydantic_core import to_json

BATCH_ROWS = 2000
# Few enough that even the longest tasks are stored within one of `locks.writing_in_turns`'s turns.
TURN_ROWS = 250
Item = TypeVar("Item")
GiveWay = Callable[[], None]


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


@contextmanager
def snapshot() -> Iterator[None]:
    """Every read sees the database as it was at the first, and no writer waits."""
    connection: Any = connections[DEFAULT_DB_ALIAS]
    connection.ensure_connection()
    outermost = not connection.in_atomic_block
    mode = getattr(connection, "transaction_mode", None)
    connection.transaction_mode = None  # SQLite's; IMMEDIATE would hold the write lock
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            if connection.vendor == "postgresql" and outermost:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    finally:
        connection.transaction_mode = mode


def by_code_point(field: str) -> Expression | F:
    """An order of text that is the same on every database."""
    return Collate(field, "C") if connections[DEFAULT_DB_ALIAS].vendor == "postgresql" else F(field)


def rows_in_pages(rows: QuerySet[Any], *fields: str) -> Iterator[Sequence[Any]]:
    """In the order of their ids, with no cursor left open in between, so that the reader can also write."""
    ids = list(rows.order_by("pk").values_list("pk", flat=True))
    for page in batches(ids, TURN_ROWS):
        yield from rows.model._base_manager.filter(pk__in=page).order_by("pk").values_list(*fields)


def insert_rows(
    model: type[Model], names: Sequence[str], rows: Iterable[Sequence[Any]], give_way: GiveWay | None = None
) -> None:
    """Several times faster than `bulk_create`. The other fields take their defaults."""
    connection = connections[DEFAULT_DB_ALIAS]
    known = {name: field for field in model._meta.concrete_fields for name in (field.name, field.attname)}
    given = [known[name] for name in names]
    others = [field for field in model._meta.concrete_fields if field not in given and not field.primary_key]
    fields = given + others
    table = connection.ops.quote_name(model._meta.db_table)
    columns = ", ".join(connection.ops.quote_name(str(field.column)) for field in fields)

    def stored(field: Any, values: Sequence[Any]) -> Sequence[Any]:
        if isinstance(field, JSONField):  # both databases take it as text
            return [None if value is None else to_json(value).decode() for value in values]
        if isinstance(field, BinaryField | DateTimeField):
            return [None if value is None else field.get_db_prep_save(value, connection) for value in values]
        return values

    count = 0
    for batch in batches(rows, TURN_ROWS if connection.vendor == "sqlite" else BATCH_ROWS):
        count += len(batch)
        by_column: list[Sequence[Any]] = list(zip(*batch, strict=True))
        for field in others:
            by_column.append([field.get_default() for _ in batch])
        ready = list(zip(*map(stored, fields, by_column), strict=True))
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                with connection.wrap_database_errors, cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                    for row in ready:
                        copy.write_row(row)
            else:
                placeholders = ", ".join(["%s"] * len(fields))
                cursor.executemany(f"INSERT INTO {table} ({columns}) VALUES ({placeholders})", ready)
        if give_way:
            give_way()
    if connection.vendor == "postgresql" and count > BATCH_ROWS:
        # Prepared statements keep the plans that suited a small table until its statistics change.
        transaction.on_commit(lambda: connection.cursor().execute(f"ANALYZE {table}"), robust=True)


def delete_rows(model: type[Model], ids: Iterable[int], give_way: GiveWay) -> None:
    """Rows that nothing else refers to. The ORM would load each one first."""
    connection = connections[DEFAULT_DB_ALIAS]
    table = connection.ops.quote_name(model._meta.db_table)
    for batch in batches(ids, TURN_ROWS):
        with connection.cursor() as cursor:
            cursor.execute(f"DELETE FROM {table} WHERE id IN ({', '.join(['%s'] * len(batch))})", batch)
        give_way()
