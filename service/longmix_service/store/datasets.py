"""Datasets: a document, and the table as Parquet."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from longmix.schemas.dataset import ColumnSummary
from longmix.tables.describe import describe
from longmix.tables.table import Table
from longmix_service.documents import DatasetDocument, DatasetList, Source
from longmix_service.store.database import Database
from longmix_service.store.resources import Creation, create, newest_first, one, owned
from longmix_service.store.tables import dataset_contents, datasets, now

PREFIX = "dataset"


@dataclass(frozen=True)
class PackedDataset:
    """A table serialised ahead of the transaction that stores it."""

    name: str
    n_rows: int
    sha256: str
    columns: list[ColumnSummary]
    parquet: bytes
    source: Source | None


def pack(table: Table, name: str, sha256: str | None = None, source: Source | None = None) -> PackedDataset:
    columns, parquet = describe(table), table.to_parquet()
    return PackedDataset(name, table.n_rows, sha256 or hashlib.sha256(parquet).hexdigest(), columns, parquet, source)


def insert(connection: sa.Connection, project: str, dataset_id: str, packed: PackedDataset, *, inline: bool) -> None:
    source = packed.source
    shared = {
        "id": dataset_id,
        "name": packed.name,
        "created_at": now(),
        "n_rows": packed.n_rows,
        "sha256": packed.sha256,
    }
    dataset = DatasetDocument.model_validate({**shared, "columns": packed.columns, "source": source})
    parents = {
        "source_id": source.dataset_id if source else None,
        "joined_id": source.join.dataset_id if source and source.join else None,
    }
    for parent_id in filter(None, parents.values()):
        hold(connection, project, parent_id)
    row = {**shared, **parents, "project": project, "inline": inline, "document": dataset.model_dump_json()}
    connection.execute(datasets.insert(), row)
    connection.execute(dataset_contents.insert(), {"dataset_id": dataset_id, "parquet": packed.parquet})


def store(database: Database, creation: Creation, packed: PackedDataset) -> DatasetDocument:
    project = creation.caller.project
    with database.write() as connection:
        dataset_id = create(
            connection, creation, PREFIX, lambda id_: insert(connection, project, id_, packed, inline=False)
        )
    return document(database, project, dataset_id)


def hold(connection: sa.Connection, project: str, dataset_id: str) -> None:
    """Keep a dataset from being deleted until this transaction ends."""
    query = sa.select(datasets.c.id).where(owned(datasets, project, dataset_id))
    one(connection, query.with_for_update(read=True, key_share=True), "dataset")


def document(database: Database, project: str, dataset_id: str) -> DatasetDocument:
    with database.read() as connection:
        row = one(connection, sa.select(datasets.c.document).where(owned(datasets, project, dataset_id)), "dataset")
    return DatasetDocument.model_validate_json(row.document)


def load(
    database: Database, project: str, dataset_id: str, choose: Callable[[list[str]], list[str]] = list
) -> tuple[DatasetDocument, Table]:
    """`choose` picks the columns to read from the names of all."""
    query = sa.select(datasets.c.document, dataset_contents.c.parquet).where(
        owned(datasets, project, dataset_id), dataset_contents.c.dataset_id == datasets.c.id
    )
    with database.read() as connection:
        row = one(connection, query, "dataset")
    dataset = DatasetDocument.model_validate_json(row.document)
    return dataset, Table.from_parquet(row.parquet, choose([column.name for column in dataset.columns]))


def page(database: Database, project: str, limit: int | None, offset: int) -> DatasetList:
    query = sa.select(datasets.c.document).where(datasets.c.project == project)
    with database.read() as connection:
        rows, total = newest_first(connection, datasets, query, limit, offset)
    return DatasetList(total=total, datasets=[DatasetDocument.model_validate_json(row.document) for row in rows])


def exists(connection: sa.Connection, dataset_id: str) -> bool:
    return connection.scalar(sa.select(datasets.c.id).where(datasets.c.id == dataset_id)) is not None
