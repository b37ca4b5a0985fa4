"""Models: the document, the state that answers questions, the rows in pages, and the estimates as SQL rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from longmix import Model
from longmix.schemas.base import Matrix
from longmix.schemas.summary import ModelSummary
from longmix_service.documents import DatasetDocument, ModelList
from longmix_service.store.database import Database
from longmix_service.store.resources import Creation, create, lookup, new_id, newest_first, one
from longmix_service.store.tables import fixed_effects, model_pages, models, variance_components

PREFIX = "model"
# Fields of the document that are also columns of the same name.
QUERYABLE = {"n_observations", "n_subjects", "converged", "singular", "log_likelihood", "aic", "bic"}
_find_document = lookup(models, sa.select(models.c.document), "model")
_find_state = lookup(models, sa.select(models.c.state), "model")
_PAGE = sa.select(model_pages.c.content).filter_by(model_id=sa.bindparam("id"), position=sa.bindparam("position"))


@dataclass(frozen=True)
class PackedModel:
    """A model serialised ahead of the transaction that stores it, which keeps that transaction short."""

    id: str
    summary: ModelSummary
    state: bytes
    pages: list[bytes]


def pack(model: Model, dataset: DatasetDocument | None, model_id: str | None = None) -> PackedModel:
    model_id = model_id or new_id(PREFIX)
    summary, saved = model.summary(), model.save()
    origin = {"dataset_id": dataset.id, "dataset_sha256": dataset.sha256} if dataset else {}
    summary = summary.model_copy(update={"id": model_id, "provenance": summary.provenance.model_copy(update=origin)})
    return PackedModel(model_id, summary, saved.state, saved.pages)


def insert(connection: sa.Connection, project: str, fit_id: str | None, packed: Sequence[PackedModel]) -> None:
    if packed:
        connection.execute(models.insert(), [{"project": project, "fit_id": fit_id, **_row(model)} for model in packed])
    for table, parts in ((model_pages, _pages), (fixed_effects, _effects), (variance_components, _components)):
        rows = [
            {"model_id": model.id, "position": position, **part}
            for model in packed
            for position, part in enumerate(parts(model))
        ]
        if rows:
            connection.execute(table.insert(), rows)


def store_declared(database: Database, creation: Creation, model: Model) -> str:
    project = creation.caller.project
    with database.write() as connection:
        return create(
            connection, creation, PREFIX, lambda id_: insert(connection, project, None, [pack(model, None, id_)])
        )


def summary(database: Database, project: str, model_id: str) -> ModelSummary:
    with database.read() as connection:
        return ModelSummary.model_validate_json(_find_document(connection, project, model_id).document)


def page(database: Database, project: str, dataset_id: str | None, limit: int | None, offset: int) -> ModelList:
    query = sa.select(models.c.document).where(models.c.project == project)
    if dataset_id is not None:
        query = query.where(models.c.dataset_id == dataset_id)
    with database.read() as connection:
        rows, total = newest_first(connection, models, query, limit, offset)
    return ModelList(total=total, models=[ModelSummary.model_validate_json(row.document) for row in rows])


def read_state(database: Database, project: str, model_id: str) -> bytes:
    with database.read() as connection:
        return bytes(_find_state(connection, project, model_id).state)


def page_reader(database: Database, model_id: str) -> Callable[[int], bytes]:
    def read_page(position: int) -> bytes:
        with database.read() as connection:
            return bytes(one(connection, _PAGE, "model", id=model_id, position=position).content)

    return read_page


def load(database: Database, project: str, model_id: str) -> Model:
    return Model.load(read_state(database, project, model_id), page_reader(database, model_id))


def existing(connection: sa.Connection, model_ids: Sequence[str]) -> set[str]:
    return set(connection.scalars(sa.select(models.c.id).where(models.c.id.in_(model_ids))))


def _row(model: PackedModel) -> dict[str, Any]:
    summary = model.summary
    evidence = {
        name: getattr(summary.convergence, name, None) for name in ("iterations", "gradient_norm", "smallest_curvature")
    }
    return {
        "id": model.id,
        "dataset_id": summary.provenance.dataset_id,
        "formula": summary.spec.formula,
        "document": summary.model_dump_json(),
        "state": model.state,
        **summary.model_dump(include=QUERYABLE),
        **evidence,
    }


def _pages(model: PackedModel) -> Iterator[dict[str, Any]]:
    return ({"content": content} for content in model.pages)


def _effects(model: PackedModel) -> Iterator[dict[str, Any]]:
    return (effect.model_dump() for effect in model.summary.fixed_effects)


def _components(model: PackedModel) -> Iterator[dict[str, Any]]:
    """The lower triangle of each D, then the residual parameters, which have no grouping column."""
    names = ("grouping_column", "term", "other_term", "estimate", "lower", "upper")
    rows: list[tuple[object, ...]] = []
    for block in model.summary.random_effects:
        matrices = (block.covariance, block.covariance_lower, block.covariance_upper)
        for i, term in enumerate(block.terms):
            for j, other in enumerate(block.terms[: i + 1]):
                rows.append((block.group, term, other, *(_entry(matrix, i, j) for matrix in matrices)))
    residual = model.summary.residual
    rows.append((None, "variance", None, residual.variance, residual.lower, residual.upper))
    rows += [(None, each.name, None, each.estimate, each.lower, each.upper) for each in residual.parameters]
    return (dict(zip(names, row, strict=True)) for row in rows)


def _entry(matrix: Matrix | None, i: int, j: int) -> float | None:
    return matrix[i][j] if matrix else None
