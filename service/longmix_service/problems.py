"""RFC 9457 problem documents, and the one place where an exception becomes one."""

import logging
from http import HTTPStatus

from sqlalchemy import exc

from longmix.errors import InputError
from longmix.schemas.base import Reply

DATABASE_ERRORS = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)

logger = logging.getLogger(__name__)


class Problem(Reply):
    """Why a request or a job failed."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable, for programs."""
    detail: str
    """What is at fault, and what to do."""
    position: int | None = None
    """The offending character of the formula, counted from 0."""


class ProblemError(Exception):
    """A refusal or failure that is ready to show to the caller."""

    def __init__(self, status: int, code: str, detail: str, position: int | None = None) -> None:
        super().__init__(status, code, detail, position)
        self.problem = Problem(
            title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, position=position
        )

    def __str__(self) -> str:
        return self.problem.detail


def not_found(noun: str) -> ProblemError:
    """The same answer for a missing resource and for another project's."""
    return ProblemError(404, "not_found", f"There is no {noun} with this id. It may have been deleted.")


def out_of_memory() -> ProblemError:
    return ProblemError(
        422,
        "memory_limit",
        "The computation needed more memory than the service allows. "
        "Use fewer rows or a smaller model, or raise LONGMIX_MEMORY_LIMIT.",
    )


def explained(error: Exception) -> ProblemError:
    """What to tell the caller. An unexpected error is logged instead, since its message may quote data."""
    if isinstance(error, ProblemError):
        return error
    if isinstance(error, InputError):
        return ProblemError(413 if error.code == "too_large" else 422, error.code, error.detail, error.position)
    if isinstance(error, MemoryError):
        return out_of_memory()
    if isinstance(error, DATABASE_ERRORS) or getattr(error, "connection_invalidated", False):
        logger.warning("database unavailable", exc_info=error)
        return ProblemError(503, "database_unavailable", "The database is not available. Try again shortly.")
    logger.error("unexpected error", exc_info=error)
    return ProblemError(500, "internal_error", "The service failed. Its log holds the trace, under this request's id.")
