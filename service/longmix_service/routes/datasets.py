"""Uploading, deriving, reading and deleting datasets."""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from longmix.schemas.dataset import ReadOptions
from longmix.tables.join import join
from longmix.tables.read import read_table
from longmix.tables.reshape import to_long
from longmix_service.api.calls import AggregateReader, DatasetId, IdempotencyKey, Limit, Offset, Writer, data_router
from longmix_service.children.parcel import Parcel
from longmix_service.documents import DatasetDocument, DatasetList, JoinOrder, ReshapeOrder, Source, UploadOptions
from longmix_service.problems import ProblemError
from longmix_service.store import datasets, deletion
from longmix_service.store.database import Database
from longmix_service.store.resources import Creation

router = data_router("datasets")

_FILE = {"type": "string", "format": "binary"}
_UPLOAD_BODY = {
    "required": True,
    "content": {
        "text/csv": {"schema": {"type": "string"}, "example": "id,week,marker\nA,0,4.1\nA,4,3.6\nB,0,5.2\nB,4,<0.8\n"},
        "application/json": {
            "schema": {"type": "array", "items": {"type": "object"}},
            "example": [{"id": "A", "week": 0, "marker": 4.1}, {"id": "A", "week": 4, "marker": 3.6}],
        },
        "application/octet-stream": {"schema": _FILE},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}},
    },
}


@router.post("/datasets", status_code=201, openapi_extra={"requestBody": _UPLOAD_BODY})
async def upload_dataset(
    call: Writer, options: Annotated[UploadOptions, Query()], response: Response, key: IdempotencyKey = None
) -> DatasetDocument:
    """Store a table, sent as the body or as the one file of a form.

    It may be CSV, TSV, JSON rows, NDJSON, Parquet, Excel, SAS XPT, sas7bdat, Stata, SPSS, CDISC Dataset-JSON or FHIR
    Observations, and may be gzipped. The reply shows how each column was understood.
    """
    file, file_name, media_type = await _file(call.request, call.service.settings.max_upload_size)
    work = partial(
        _store_upload,
        creation=await call.creation(key, file.chunks),
        file=file,
        name=options.name or file_name,
        media_type=media_type,
        options=ReadOptions(**options.model_dump(exclude={"name"})),
        max_bytes=call.service.settings.max_upload_size,
    )
    return _located(response, await call.service.compute(work))


@router.post("/datasets/{dataset_id}/reshape", status_code=201)
async def reshape_dataset(
    call: Writer, dataset_id: DatasetId, order: ReshapeOrder, response: Response, key: IdempotencyKey = None
) -> DatasetDocument:
    """Make a long dataset from a wide one, which has a column per visit or per biomarker."""
    work = partial(_store_reshaped, await call.creation(key), dataset_id, order, call.service.settings.max_upload_size)
    return _located(response, await call.service.compute(work))


@router.post("/datasets/{dataset_id}/join", status_code=201)
async def join_datasets(
    call: Writer, dataset_id: DatasetId, order: JoinOrder, response: Response, key: IdempotencyKey = None
) -> DatasetDocument:
    """Make a dataset that adds the columns of a subject-level table to this one's rows."""
    work = partial(_store_joined, await call.creation(key), dataset_id, order, call.service.settings.max_upload_size)
    return _located(response, await call.service.compute(work))


@router.get("/datasets")
def list_datasets(call: AggregateReader, limit: Limit = 100, offset: Offset = 0) -> DatasetList:
    """The project's datasets, newest first."""
    return call.shown(datasets.page(call.database, call.project, limit, offset))


@router.get("/datasets/{dataset_id}")
def get_dataset(call: AggregateReader, dataset_id: DatasetId) -> DatasetDocument:
    """A dataset's columns, with their types, missing and censored counts, ranges and levels."""
    return call.shown(datasets.document(call.database, call.project, dataset_id))


@router.delete("/datasets/{dataset_id}", status_code=204)
def delete_dataset(
    call: Writer,
    dataset_id: str,
    cascade: Annotated[
        bool, Query(description="Also delete its fits, its models and the datasets made from it.")
    ] = False,
) -> None:
    """Delete a dataset. If anything still uses it, the answer is 409 unless `cascade` is true."""
    with call.service.deleting() as connection:
        deletion.delete_dataset(connection, call.caller, dataset_id, cascade)


async def _file(request: Request, max_bytes: int) -> tuple[Parcel, str | None, str | None]:
    """The content, name and media type of the uploaded file."""
    media_type = request.headers.get("content-type")
    if not (media_type or "").lower().startswith("multipart/form-data"):
        return Parcel([chunk async for chunk in request.stream()]), None, media_type
    parser = MultiPartParser(request.headers, request.stream(), max_files=1)
    parser.spool_max_size = max_bytes  # Patients' rows never touch this machine's disk.
    try:
        parts = (await parser.parse()).multi_items()
    except (MultiPartException, ValueError, LookupError):
        parts = []
    match parts:
        case [(_, UploadFile() as file)]:
            return Parcel([await file.read()]), file.filename, file.content_type
    raise ProblemError(
        422, "invalid_form", "Send a form with one file and nothing else. Options go in the query string."
    )


def _located(response: Response, dataset: DatasetDocument) -> DatasetDocument:
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return dataset


def _store_upload(
    database: Database,
    creation: Creation,
    file: Parcel,
    name: str | None,
    media_type: str | None,
    options: ReadOptions,
    max_bytes: int,
) -> DatasetDocument:
    content = file.read()
    table = read_table(content, name, media_type, options, max_bytes)
    return datasets.store(database, creation, datasets.pack(table, name or "upload", content))


def _store_reshaped(
    creation: Creation, dataset_id: str, order: ReshapeOrder, max_bytes: int, database: Database
) -> DatasetDocument:
    wide, table = datasets.load(database, creation.caller.project, dataset_id)
    source = Source(dataset_id=dataset_id, reshape=order)
    packed = datasets.pack(to_long(table, order, max_bytes), order.name or f"{wide.name}, long", source=source)
    return datasets.store(database, creation, packed)


def _store_joined(
    creation: Creation, dataset_id: str, order: JoinOrder, max_bytes: int, database: Database
) -> DatasetDocument:
    left, left_table = datasets.load(database, creation.caller.project, dataset_id)
    right, right_table = datasets.load(database, creation.caller.project, order.dataset_id)
    source = Source(dataset_id=dataset_id, join=order)
    packed = datasets.pack(
        join(left_table, right_table, order, max_bytes), order.name or f"{left.name} + {right.name}", source=source
    )
    return datasets.store(database, creation, packed)
