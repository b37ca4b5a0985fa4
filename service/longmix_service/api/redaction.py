"""What the aggregate role is shown of a document.

Text written for people may quote a subject, a row or a cell, so that role gets the codes and figures without it.
"""

from typing import Any, TypeVar

from pydantic import BaseModel

from longmix.schemas.base import Notice
from longmix.schemas.dataset import ColumnSummary
from longmix.schemas.diagnostics import Check, Diagnostics
from longmix.schemas.panel import BiomarkerError
from longmix.schemas.spec import Spec
from longmix.tables.pooling import pooling_columns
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
        fields |= _without_listed_cells(document)
    return document.model_copy(update=fields | REPLACEMENTS.get(type(document), {}))


def _without_listed_cells(spec: Spec) -> dict[str, Any]:
    """Any column may identify people, not only `subject`. Analytes and units stay, since they say what was modelled."""
    kept = {name for name in pooling_columns(list(spec.where)) if name != spec.subject and name not in spec.formula}
    hidden = {name: [HIDDEN] for name, values in spec.where.items() if isinstance(values, list) and name not in kept}
    return {"where": spec.where | hidden, "factors": {name: [HIDDEN] for name in spec.factors}}
