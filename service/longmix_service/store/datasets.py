"""Datasets: a document, and the table column by column, so that a fit reads only the columns that it uses."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa
import sqlalchemy as sa

from longmix.design.roles import resolve_roles
from longmix.schemas.dataset import ColumnSummary
from longmix.tables.describe import describe
from longmix.tables.pooling import pooling_columns
from longmix.tables.storage import column_bytes
from longmix.tables.table import Table
from longmix_service.documents import DatasetDocument, DatasetList, FitOrder, Source
from longmix_service.problems import not_found
from longmix_service.store.database import Database
from longmix_service.store.resources import Creation, create, lookup, newest_first
from longmix_service.store.tables import dataset_columns, datasets, now

PREFIX = "dataset"
# PostgreSQL stores values of this size in half the time of much larger ones, which it copies several times.
PART_BYTES = 2**20
_find = lookup(datasets, sa.select(datasets.c.document), "dataset")
_hold = lookup(datasets, sa.select(datasets.c.id).with_for_update(read=True, key_share=True), "dataset")
_PARTS = (
    sa.select(dataset_columns.c.position, dataset_columns.c.content)
    .where(dataset_columns.c.dataset_id == sa.bindparam("id"))
    .where(dataset_columns.c.position.in_(sa.bindparam("positions", expanding=True)))
    .order_by(dataset_columns.c.position, dataset_columns.c.part)
)


@dataclass(frozen=True)
class PackedDataset:
    """A table serialised ahead of the transaction that stores it."""

    name: str
    n_rows: int
    file: bytes
    """What its hash is taken of."""
    columns: list[ColumnSummary]
    contents: list[bytes]
    source: Source | None


def pack(table: Table, name: str, file: bytes | None = None, source: Source | None = None) -> PackedDataset:
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        stored, columns = pool.map(column_bytes, table.columns), describe(table)
        contents = list(stored)
    return PackedDataset(name, table.n_rows, file or b"".join(contents), columns, contents, source)


def insert(connection: sa.Connection, project: str, dataset_id: str, packed: PackedDataset, *, inline: bool) -> None:
    source = packed.source
    parents = {
        "source_id": source.dataset_id if source else None,
        "joined_id": source.join.dataset_id if source and source.join else None,
    }
    for parent_id in filter(None, parents.values()):
        hold(connection, project, parent_id)
    parts = [
        {"dataset_id": dataset_id, "position": position, "part": part, "content": content[start : start + PART_BYTES]}
        for position, content in enumerate(memoryview(content) for content in packed.contents)
        for part, start in enumerate(range(0, len(content), PART_BYTES))
    ]
    # Writing leaves a core idle, as reading the file did not. So the hash is taken now, and its row written last.
    with ThreadPoolExecutor(1) as beside:
        digest = beside.submit(hashlib.sha256, packed.file)
        connection.execute(dataset_columns.insert(), parts)
    shared = {
        "id": dataset_id,
        "name": packed.name,
        "created_at": now(),
        "n_rows": packed.n_rows,
        "sha256": digest.result().hexdigest(),
    }
    dataset = DatasetDocument.model_validate({**shared, "columns": packed.columns, "source": source})
    row = {**shared, **parents, "project": project, "inline": inline, "document": dataset.model_dump_json()}
    connection.execute(datasets.insert(), row)


def store(database: Database, creation: Creation, packed: PackedDataset) -> DatasetDocument:
    project = creation.caller.project
    with database.write() as connection:
        dataset_id = create(
            connection, creation, PREFIX, lambda id_: insert(connection, project, id_, packed, inline=False)
        )
    return document(database, project, dataset_id)


def hold(connection: sa.Connection, project: str, dataset_id: str) -> None:
    """Keep a dataset from being deleted until this transaction ends."""
    _hold(connection, project, dataset_id)


def document(database: Database, project: str, dataset_id: str) -> DatasetDocument:
    with database.read() as connection:
        return _document(connection, project, dataset_id)


def _document(connection: sa.Connection, project: str, dataset_id: str) -> DatasetDocument:
    return DatasetDocument.model_validate_json(_find(connection, project, dataset_id).document)


def load(
    database: Database, project: str, dataset_id: str, choose: Callable[[list[str]], list[str]] = list
) -> tuple[DatasetDocument, Table]:
    """`choose` picks the columns to read from the names of all."""
    with database.read() as connection:
        dataset = _document(connection, project, dataset_id)
        names = [column.name for column in dataset.columns]
        chosen = set(choose(names))
        parts: dict[int, list[bytes]] = {position: [] for position, name in enumerate(names) if name in chosen}
        for position, content in connection.execute(_PARTS, {"id": dataset_id, "positions": list(parts)}):
            parts[position].append(content)
    if not all(parts.values()):
        raise not_found("dataset")  # It was deleted between the two queries.
    contents = {names[position]: b"".join(own) for position, own in parts.items()}
    return dataset, Table.from_stored(contents, dataset.n_rows, names)


def load_for(database: Database, project: str, dataset_id: str, order: FitOrder) -> tuple[DatasetDocument, Table]:
    """Only the columns that a fit uses, and those that would show it to be pooling analytes or units."""
    used = [*resolve_roles(order.spec).columns, *filter(None, [order.by])]
    return load(database, project, dataset_id, lambda names: [*used, *pooling_columns(names)])


def page(database: Database, project: str, limit: int | None, offset: int) -> DatasetList:
    query = sa.select(datasets.c.document).where(datasets.c.project == project)
    with database.read() as connection:
        rows, total = newest_first(connection, datasets, query, limit, offset)
    return DatasetList(total=total, datasets=[DatasetDocument.model_validate_json(row.document) for row in rows])


def exists(connection: sa.Connection, dataset_id: str) -> bool:
    return connection.scalar(sa.select(datasets.c.id).where(datasets.c.id == dataset_id)) is not None
