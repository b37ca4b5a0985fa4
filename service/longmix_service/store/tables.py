"""The schema. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa


class Text(sa.TypeDecorator[str]):
    """Text that both databases accept: PostgreSQL refuses the NUL character."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\N{REPLACEMENT CHARACTER}")


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite forgets the zone, and PostgreSQL answers in the session's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def now() -> datetime:
    return datetime.now(UTC)


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _reference(name: str, table: str, on_delete: str = "CASCADE", **options: Any) -> sa.Column[str]:
    return sa.Column(name, Text, sa.ForeignKey(f"{table}.id", ondelete=on_delete), **options)


def _numbers(*names: str) -> list[sa.Column[float]]:
    return [sa.Column(name, sa.Double) for name in names]


def _resource(name: str, *columns: sa.schema.SchemaItem) -> sa.Table:
    """A table whose rows belong to a project and are listed by age."""
    return sa.Table(
        name,
        metadata,
        sa.Column("id", Text, primary_key=True),
        _required("project", Text),
        _required("created_at", Moment, default=now),
        *columns,
        sa.Index(f"ix_{name}_project", "project", "created_at"),
    )


def _part_of_model(name: str, *columns: sa.Column[Any]) -> sa.Table:
    model_id = _reference("model_id", "models", primary_key=True)
    return sa.Table(name, metadata, model_id, sa.Column("position", sa.Integer, primary_key=True), *columns)


metadata = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

datasets = _resource(
    "datasets",
    _required("name", Text),
    _required("n_rows", sa.BigInteger),
    _required("sha256", Text),
    _required("inline", sa.Boolean),
    _reference("source_id", "datasets", index=True),
    _reference("joined_id", "datasets", index=True),
    _required("document", Text),
)

# A column's Arrow stream is its parts joined in order.
dataset_columns = sa.Table(
    "dataset_columns",
    metadata,
    sa.Column("dataset_id", Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True),
    _required("content", sa.LargeBinary),
    sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], ondelete="CASCADE", deferrable=True, initially="DEFERRED"),
)

jobs = _resource(
    "jobs",
    _required("kind", Text),
    _required("status", Text),
    _required("progress", sa.Double, default=0),
    _reference("dataset_id", "datasets", nullable=False, index=True),
    _required("request", Text),
    sa.Column("request_id", Text),
    sa.Column("result", Text),
    sa.Column("error", Text),
    sa.Column("started_at", Moment),
    sa.Column("finished_at", Moment),
    sa.Index("ix_jobs_status", "status", "project"),
)

# A task is the unit that a worker runs. Its row exists only until it ends, so whoever deletes the row owns the outcome.
tasks = sa.Table(
    "tasks",
    metadata,
    _reference("job_id", "jobs", primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True),
    _required("share", sa.Double),
    _required("attempts", sa.Integer, default=0),
    sa.Column("payload", Text),
)

job_totals = sa.Table(
    "job_totals",
    metadata,
    sa.Column("kind", Text, primary_key=True),
    sa.Column("outcome", Text, primary_key=True),
    sa.Column("bucket", sa.Integer, primary_key=True),
    _required("jobs", sa.BigInteger),
    _required("seconds", sa.Double),
)

models = _resource(
    "models",
    _reference("dataset_id", "datasets", index=True),
    _reference("fit_id", "jobs", "SET NULL", index=True),
    _required("formula", Text),
    sa.Column("n_observations", sa.BigInteger),
    sa.Column("n_subjects", sa.BigInteger),
    _required("converged", sa.Boolean),
    _required("singular", sa.Boolean),
    sa.Column("iterations", sa.Integer),
    *_numbers("gradient_norm", "smallest_curvature", "log_likelihood", "aic", "bic"),
    _required("document", Text),
    _required("state", sa.LargeBinary),
)

model_pages = _part_of_model("model_pages", _required("content", sa.LargeBinary))

fixed_effects = _part_of_model(
    "fixed_effects",
    _required("term", Text),
    *_numbers("estimate", "std_error", "df", "statistic", "p_value", "lower", "upper"),
)

variance_components = _part_of_model(
    "variance_components",
    sa.Column("grouping_column", Text),
    _required("term", Text),
    sa.Column("other_term", Text),
    *_numbers("estimate", "lower", "upper"),
)

diagnostics = sa.Table(
    "diagnostics", metadata, _reference("model_id", "models", primary_key=True), _required("document", Text)
)

diagnostic_checks = _part_of_model(
    "diagnostic_checks",
    _required("name", Text),
    _required("status", Text),
    *_numbers("statistic", "p_value"),
    _required("message", Text),
)

panel_results = sa.Table(
    "panel_results",
    metadata,
    _reference("fit_id", "jobs", primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    _reference("model_id", "models", "SET NULL", index=True),
    _required("document", Text),
)

api_keys = _resource(
    "api_keys",
    _required("name", Text),
    _required("role", Text),
    _required("sha256", Text, unique=True),
    sa.Column("revoked_at", Moment),
)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    sa.Column("project", Text, primary_key=True),
    sa.Column("key", Text, primary_key=True),
    _required("fingerprint", Text),
    _required("resource_id", Text),
    _required("created_at", Moment, default=now, index=True),
)

audit_log = sa.Table(
    "audit_log",
    metadata,
    # Only a column declared INTEGER numbers itself in SQLite.
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    _required("created_at", Moment),
    _required("project", Text),
    sa.Column("key_id", Text),
    _required("action", Text),
    sa.Column("resource_id", Text),
    sa.Column("route", Text),
    sa.Column("request_id", Text),
    sa.Index("ix_audit_log_project", "project", "created_at"),
)

processes = sa.Table(
    "processes",
    metadata,
    sa.Column("id", Text, primary_key=True),
    _required("role", Text),
    _required("heartbeat", sa.BigInteger),
)

# One row, whose number grows whenever something that a process may have cached stops being true.
revision = sa.Table("revision", metadata, _required("number", sa.BigInteger))
