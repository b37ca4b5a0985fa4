"""Putting a question to a stored model. It is answered, and the answer serialised, in a child process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, TypeAlias

from fastapi import Query, Response

from longmix import Model
from longmix.schemas.base import Reply
from longmix_service.api import spreadsheets
from longmix_service.api.calls import MAX_OFFSET, Call
from longmix_service.api.spreadsheets import Tabulate
from longmix_service.store import models
from longmix_service.store.database import Database

# Enough that most studies come whole. A CSV file has no room to say that it is one page, so it has every row.
DEFAULT_TABLE_ROWS = 10_000

TableLimit = Annotated[
    int | None,
    Query(ge=0, le=MAX_OFFSET, description=f"The most rows to return: by default {DEFAULT_TABLE_ROWS}, or all as CSV."),
]


@dataclass(frozen=True, slots=True)
class Answer:
    """A serialised reply."""

    content: bytes
    media_type: str
    total: int | None = None

    def response(self) -> Response:
        headers = None if self.total is None else {"X-Total-Count": str(self.total)}
        return Response(self.content, headers=headers, media_type=self.media_type)


Question: TypeAlias = Callable[[Model], Reply | bytes | Answer]


def serialised(reply: Reply | bytes, table: Tabulate | None = None) -> Answer:
    """As CSV if `table` says where the rows are, and otherwise as JSON, which bytes are already."""
    if isinstance(reply, bytes):
        return Answer(reply, "application/json")
    if table is None:
        return Answer(reply.__pydantic_serializer__.to_json(reply), "application/json")
    return Answer(spreadsheets.to_csv(reply, table), spreadsheets.MEDIA_TYPE, getattr(reply, "total", None))


def table_limit(limit: int | None, as_csv: bool) -> int:
    if limit is not None:
        return limit
    return MAX_OFFSET if as_csv else DEFAULT_TABLE_ROWS


async def ask(call: Call, model_id: str, question: Question, table: Tabulate | None = None) -> Response:
    """`question` and `table` must be picklable: module-level functions, `methodcaller` or `itemgetter`."""
    work = partial(_answer, project=call.project, model_id=model_id, question=question, table=table)
    return (await call.service.compute(work)).response()


def _answer(database: Database, project: str, model_id: str, question: Question, table: Tabulate | None) -> Answer:
    reply = question(models.load(database, project, model_id))
    return reply if isinstance(reply, Answer) else serialised(reply, table)
