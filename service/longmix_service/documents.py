"""The requests and replies that only the service has. The statistical ones are the engine's."""

from datetime import datetime
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import ConfigDict, Field, model_validator

from longmix.schemas.base import Reply, Request, Row
from longmix.schemas.dataset import ColumnSummary, JoinRequest, ReadOptions, ReshapeRequest
from longmix.schemas.inference import Bootstrap, BootstrapRequest
from longmix.schemas.spec import Spec
from longmix.schemas.summary import ModelSummary
from longmix_service.problems import Problem
from longmix_service.store.audit import Action

JobKind: TypeAlias = Literal["fit", "panel", "bootstrap"]
JobName: TypeAlias = Literal["fit", "bootstrap"]
JobStatus: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]
DatasetName: TypeAlias = Annotated[str, Field(min_length=1, max_length=256)]

UNFINISHED: tuple[JobStatus, ...] = ("queued", "running")
# What the API calls a job, and the kinds that go by that name.
KINDS_NAMED: dict[JobName, tuple[JobKind, ...]] = {"fit": ("fit", "panel"), "bootstrap": ("bootstrap",)}

# The example study and its models have these ids, so that the examples in the OpenAPI page run as they stand.
EXAMPLE_DATASET = "dataset_example"
EXAMPLE_SITES = "dataset_example_sites"
EXAMPLE_MODEL = "model_example"
EXAMPLE_SIMPLER_MODEL = "model_example_simpler"
EXAMPLE_SPEC = Spec(formula="marker ~ years * arm + (years | id)", time="years")


class Listing(Reply):
    total: int
    """The number of entries on all pages."""


class UploadOptions(ReadOptions):
    name: DatasetName | None = None
    """The file's name, to show in lists and reports."""


class ReshapeOrder(ReshapeRequest):
    """Stack a wide table's columns, one per visit or per biomarker, into rows."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"columns": ["marker", "exposure"], "names_to": "analyte"}]}
    )

    name: DatasetName | None = None
    """A name for the new dataset."""


class JoinOrder(JoinRequest):
    """Add the columns of a table that has one row for each key."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"dataset_id": EXAMPLE_SITES, "on": ["id"]}]})

    dataset_id: str
    """The table whose columns are added."""
    name: DatasetName | None = None
    """A name for the new dataset."""


class Source(Reply):
    """How a dataset was made from another."""

    dataset_id: str
    reshape: ReshapeOrder | None = None
    join: JoinOrder | None = None


class DatasetDocument(Reply):
    """A stored table, and what was understood of it. It never changes."""

    id: str
    name: str
    created_at: datetime
    n_rows: int
    sha256: str
    """The hash of the uploaded file or, for a dataset made in the service, of its stored form."""
    columns: list[ColumnSummary]
    source: Source | None = None


class DatasetList(Listing):
    datasets: list[DatasetDocument]


class FitOrder(Request):
    """What to fit. It is stored with the job, so it holds no rows."""

    spec: Spec
    by: str | None = None
    """A column of biomarker names. The model is then fitted to each biomarker's rows."""


class FitRequest(FitOrder):
    """A spec, and either `dataset_id` or `data`."""

    model_config = ConfigDict(
        allow_inf_nan=True,  # Python clients write a missing cell of `data` as NaN.
        json_schema_extra={
            "examples": [{"dataset_id": EXAMPLE_DATASET, "spec": EXAMPLE_SPEC.model_dump(exclude_defaults=True)}]
        },
    )

    dataset_id: str | None = None
    data: Annotated[list[Row], Field(min_length=1, fail_fast=True)] | None = None
    """Rows, which are stored as a dataset until the fit and its models have been deleted."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.dataset_id is None) == (self.data is None):
            raise ValueError("give either dataset_id or data")
        return self


class JobDocument(Reply):
    id: str
    status: JobStatus
    progress: float
    """From 0 to 1."""
    dataset_id: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: Problem | None
    """Why the job failed. Its `status` is 422 if the spec or the data is at fault."""


class FitDocument(JobDocument):
    """A queued, running or finished fit."""

    spec: Spec
    by: str | None
    model_id: str | None
    """Null until the fit succeeds, for a fit with `by`, and once the model has been deleted."""
    model: ModelSummary | None


class FitList(Listing):
    fits: list[FitDocument]


class BootstrapOrder(Request):
    model_id: str
    request: BootstrapRequest


class BootstrapDocument(JobDocument):
    """A queued, running or finished bootstrap."""

    model_id: str
    request: BootstrapRequest
    result: Bootstrap | None


class BootstrapList(Listing):
    bootstraps: list[BootstrapDocument]


class ModelList(Listing):
    models: list[ModelSummary]


class AuditEntry(Reply):
    created_at: datetime
    key_id: str | None
    """Null for the command line, and while the service has no keys."""
    action: Action
    resource_id: str | None
    route: str | None
    """For a read or a refusal, what was asked."""
    request_id: str | None


class AuditList(Listing):
    entries: list[AuditEntry]
