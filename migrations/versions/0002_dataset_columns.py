"""Store each dataset column by column, as Arrow streams, in place of one Parquet file."""

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

PART_BYTES = 2**20


def upgrade() -> None:
    columns = op.create_table(
        "dataset_columns",
        sa.Column("dataset_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], ondelete="CASCADE", deferrable=True, initially="DEFERRED"
        ),
        sa.PrimaryKeyConstraint("dataset_id", "position", "part"),
    )
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        # What can be compressed already is, and PostgreSQL would spend longer trying than writing.
        op.execute("ALTER TABLE dataset_columns ALTER COLUMN content SET STORAGE EXTERNAL")
    files = sa.table("dataset_contents", sa.column("dataset_id", sa.Text()), sa.column("parquet", sa.LargeBinary()))
    for dataset_id in connection.scalars(sa.select(files.c.dataset_id)).all():
        parquet = connection.scalar(sa.select(files.c.parquet).where(files.c.dataset_id == dataset_id))
        table = pq.ParquetFile(pa.BufferReader(parquet)).read().combine_chunks()
        for position in range(table.num_columns):
            content = _stream(table.select([position]))
            key = {"dataset_id": dataset_id, "position": position}
            starts = enumerate(range(0, len(content), PART_BYTES))
            connection.execute(
                columns.insert(),
                [key | {"part": part, "content": content[at : at + PART_BYTES]} for part, at in starts],
            )
    op.drop_table("dataset_contents")


def _stream(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue().to_pybytes())
