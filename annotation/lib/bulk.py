"""Reading and storing many rows at once."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.models import BinaryField, DateTimeField, Expression, F, JSONField, Model, QuerySet
from django.db.models.functions import Collate
from pydantic_core import to_json

BATCH_ROWS = 2000
# Few enough that even the longest tasks are stored within one of `locks.writing_in_turns`'s turns.
TURN_ROWS = 250
BULK_PRAGMAS = {"cache_size": -32_000, "temp_store": "MEMORY"}  # a negative size is in kilobytes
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


@contextmanager
def more_memory() -> Iterator[None]:
    """For writing many rows to SQLite, which otherwise keeps 2 MB of pages, and the rest in temporary files."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor != "sqlite" or connection.in_atomic_block:  # a transaction keeps what it began with
        yield
        return
    connection.ensure_connection()
    database = connection.connection
    usual = {name: database.execute(f"PRAGMA {name}").fetchone()[0] for name in BULK_PRAGMAS}
    try:
        for name, value in BULK_PRAGMAS.items():
            database.execute(f"PRAGMA {name} = {value}")
        yield
    finally:
        for name, value in usual.items():
            database.execute(f"PRAGMA {name} = {value}")


def by_code_point(field: str) -> Expression | F:
    """An order of text that is the same on every database."""
    return Collate(field, "C") if connections[DEFAULT_DB_ALIAS].vendor == "postgresql" else F(field)


def insert_rows(
    model: type[Model], names: Sequence[str], rows: Iterable[Sequence[Any]], give_way: GiveWay | None = None
) -> None:
    """Several times faster than `bulk_create`. The other fields take their defaults."""
    connection = connections[DEFAULT_DB_ALIAS]
    given = [_field(model, name) for name in names]
    others = [field for field in model._meta.concrete_fields if field not in given and not field.primary_key]
    store = _copy_in if connection.vendor == "postgresql" else _insert_at_once
    count = 0
    for batch in batches(rows, TURN_ROWS if connection.vendor == "sqlite" else BATCH_ROWS):
        count += len(batch)
        by_column = [_stored(field, values) for field, values in zip(given, zip(*batch, strict=True), strict=True)]
        by_column += [_defaults(field, len(batch)) for field in others]
        with connection.wrap_database_errors:
            store(_target(model, [*given, *others]), by_column)
        if give_way:
            give_way()
    _note_growth(model, count)


def copy_rows(rows: QuerySet[Any], new: Mapping[str, Callable[[int], Any]], give_way: GiveWay) -> None:
    """Within the database, in the order of their ids. `new` gives some fields' values, from the original's id."""
    connection = connections[DEFAULT_DB_ALIAS]
    model = rows.model
    changed = [_field(model, name) for name in new]
    kept = [field for field in model._meta.concrete_fields if field not in changed and not field.primary_key]
    # Both databases call the columns of VALUES column1, column2 and so on.
    selected = [f"new.column{place}" for place in range(2, len(changed) + 2)]
    selected += [f"old.{_quoted(field.column)}" for field in kept]
    ids = list(rows.order_by("pk").values_list("pk", flat=True))
    for batch in batches(ids, TURN_ROWS):
        values = ", ".join([f"({', '.join(['%s'] * (len(changed) + 1))})"] * len(batch))
        statement = (
            f"INSERT INTO {_target(model, [*changed, *kept])} SELECT {', '.join(selected)} FROM (VALUES {values}) new "
            f"JOIN {_quoted(model._meta.db_table)} old ON old.id = new.column1 ORDER BY old.id"
        )
        with connection.cursor() as cursor:
            cursor.execute(statement, [value for pk in batch for value in (pk, *(make(pk) for make in new.values()))])
        give_way()
    _note_growth(model, len(ids))


def delete_rows(model: type[Model], ids: Iterable[int], give_way: GiveWay) -> None:
    """Rows that nothing else refers to. The ORM would load each one first."""
    connection = connections[DEFAULT_DB_ALIAS]
    table = _quoted(model._meta.db_table)
    for batch in batches(ids, TURN_ROWS):
        with connection.cursor() as cursor:
            cursor.execute(f"DELETE FROM {table} WHERE id IN ({', '.join(['%s'] * len(batch))})", batch)
        give_way()


def _field(model: type[Model], name: str) -> Any:
    return next(field for field in model._meta.concrete_fields if name in (field.name, field.attname))


def _quoted(name: str) -> str:
    return connections[DEFAULT_DB_ALIAS].ops.quote_name(name)


def _target(model: type[Model], fields: Sequence[Any]) -> str:
    return f"{_quoted(model._meta.db_table)} ({', '.join(_quoted(field.column) for field in fields)})"


def _stored(field: Any, values: Sequence[Any]) -> Sequence[Any]:
    if isinstance(field, JSONField):  # both databases take it as text
        return [None if value is None else to_json(value).decode() for value in values]
    if isinstance(field, BinaryField | DateTimeField):
        connection = connections[DEFAULT_DB_ALIAS]
        return [None if value is None else field.get_db_prep_save(value, connection) for value in values]
    return values


def _defaults(field: Any, count: int) -> Sequence[Any]:
    if field.unique:
        return _stored(field, [field.get_default() for _ in range(count)])
    return [*_stored(field, [field.get_default()])] * count


def _copy_in(target: str, by_column: list[Sequence[Any]]) -> None:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in zip(*by_column, strict=True):
            copy.write_row(row)


def _insert_at_once(target: str, by_column: list[Sequence[Any]]) -> None:
    """SQLite sets up a table's constraints for each statement, so `executemany` takes twice as long."""
    connection = connections[DEFAULT_DB_ALIAS]
    connection.ensure_connection()
    values = ", ".join([f"({', '.join('?' * len(by_column))})"] * len(by_column[0]))
    cells = list(chain.from_iterable(zip(*by_column, strict=True)))
    connection.connection.execute(f"INSERT INTO {target} VALUES {values}", cells)


def _note_growth(model: type[Model], rows: int) -> None:
    """Prepared statements keep the plans that suited a small table until its statistics change."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor == "postgresql" and rows > BATCH_ROWS:
        statement = f"ANALYZE {_quoted(model._meta.db_table)}"
        transaction.on_commit(lambda: connection.cursor().execute(statement), robust=True)
