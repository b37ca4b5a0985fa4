"""What the aggregate role is shown of a document.

Text written for people may quote a subject, a row or a cell, so that role gets the codes and figures without it.
"""

from typing import Any, TypeVar

from pydantic import BaseModel

from longmix.design.roles import resolve_roles
from longmix.schemas.base import Notice
from longmix.schemas.dataset import ColumnSummary
from longmix.schemas.diagnostics import Check, Diagnostics
from longmix.schemas.panel import BiomarkerError
from longmix.schemas.spec import Spec
from longmix_service.problems import Problem

Document = TypeVar("Document")

HIDDEN = "This text may quote a subject or a cell, so it needs a key with the read role."
REPLACEMENTS: dict[type, dict[str, Any]] = {
    ColumnSummary: dict.fromkeys(("min", "max", "levels", "first_unreadable")),
    Notice: {"message": HIDDEN},
    Problem: {"detail": HIDDEN},
    BiomarkerError: {"detail": HIDDEN},
    Check: {"message": HIDDEN, "suggestions": [], "subjects": [], "rows": []},
    Diagnostics: {"influence": []},
}


def without_cells(document: Document) -> Document:
    if isinstance(document, list):
        return type(document)(map(without_cells, document))
    if not isinstance(document, BaseModel):
        return document
    fields = {name: without_cells(value) for name, value in document if isinstance(value, BaseModel | list)}
    if isinstance(document, Spec):
        fields |= _without_listed_subjects(document)
    return document.model_copy(update=fields | REPLACEMENTS.get(type(document), {}))


def _without_listed_subjects(spec: Spec) -> dict[str, Any]:
    subject = resolve_roles(spec).spec.subject
    listings: dict[str, dict[Any, Any]] = {"where": spec.where, "factors": spec.factors}
    return {name: {**listed, subject: [HIDDEN]} for name, listed in listings.items() if subject in listed}
