"""Fitting a panel. Linear models go through the likelihood in batches, and the other kinds one at a time."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from longmix.arguments import Data, as_request, as_spec, as_table
from longmix.arrays import Integers
from longmix.collector import collector_paused
from longmix.design.learn import Prepared, prepare
from longmix.design.roles import resolve_roles
from longmix.errors import InputError
from longmix.fitted.record import Fitted
from longmix.fitted.rows import RowsInMemory
from longmix.fitted.state import FittedState, Progress
from longmix.kinds import fit_prepared, ignore_progress, kind_of
from longmix.linear.fit import fit_all
from longmix.linear.reweighting import depends_on_fitted
from longmix.model import Model
from longmix.panels.results import adjusted, result_of, select
from longmix.panels.split import batches, split
from longmix.printing import panel_text
from longmix.schemas.panel import BiomarkerResult, PanelResults, ResultsQuery
from longmix.schemas.spec import Spec
from longmix.tables.table import Table
from longmix.threads import one_thread


class Panel:
    """Each biomarker's model, or the reason that it has none."""

    def __init__(self, outcomes: Mapping[str, Model | InputError]) -> None:
        self._outcomes = outcomes
        self.models = {name: model for name, model in outcomes.items() if isinstance(model, Model)}
        self.errors = {name: error for name, error in outcomes.items() if isinstance(error, InputError)}

    def __str__(self) -> str:
        return panel_text(self._results)

    __repr__ = __str__

    @cached_property
    def _results(self) -> list[BiomarkerResult]:
        return adjusted(
            [result_of(name, own.summary() if isinstance(own, Model) else own) for name, own in self._outcomes.items()]
        )

    def results(self, query: ResultsQuery | None = None, /, **fields: Any) -> PanelResults:
        return select(self._results, as_request(ResultsQuery, query, fields))

    def volcano(self, term: str | None = None) -> dict[str, Any]:
        """A Vega-Lite chart of one term's estimates against their p-values."""
        from longmix.charts.volcano import volcano

        return volcano(self._results, term)


def _batched(prepared: Mapping[str, Prepared]) -> dict[str, FittedState[Any] | InputError]:
    linear = {
        name: own
        for name, own in prepared.items()
        if kind_of(own) == "linear"
        and own.encoding.spec.residual.correlation == "independent"
        and not depends_on_fitted(own.encoding.spec)
    }
    # One matrix that LAPACK rejects stops a whole batch. Fitted alone, only its own biomarker fails.
    with suppress(np.linalg.LinAlgError), one_thread():
        return dict(zip(linear, fit_all(list(linear.values())), strict=True))
    return {}


def _fit_alone(prepared: Prepared) -> FittedState[Any] | InputError:
    try:
        return fit_prepared(prepared)
    except InputError as error:
        return error


@collector_paused
def _prepare_and_batch(
    tables: Mapping[str, Table], by: str, spec: Spec
) -> tuple[dict[str, Prepared], dict[str, FittedState[Any] | InputError]]:
    """Each biomarker's design, and the outcome of those that fail at that stage or can be fitted together."""
    prepared, refused = {}, dict[str, FittedState[Any] | InputError]()
    for name, own in tables.items():
        try:
            # With its own `where`, a biomarker's spec fits the same model when it is posted alone.
            prepared[name] = prepare(own, spec.model_copy(update={"where": {**spec.where, by: [name]}}))
        except InputError as error:
            refused[name] = error
    return prepared, refused | _batched(prepared)


def fit_biomarkers(
    table: Table, by: str, spec: Spec, rows: Mapping[str, Integers]
) -> Iterator[tuple[str, Model | InputError]]:
    """Fit some or all of the biomarkers that `split` found, in order."""
    spec = resolve_roles(spec).spec
    for batch in batches(rows):
        tables = {name: table.take(rows[name]) for name in batch}
        prepared, states = _prepare_and_batch(tables, by, spec)
        for name in batch:
            state = states[name] if name in states else _fit_alone(prepared[name])
            if isinstance(state, InputError):
                yield name, state
            else:
                yield name, Model(Fitted(state, RowsInMemory(tables[name], prepared[name])))


def fit_panel(
    data: Data,
    spec: Spec | Mapping[str, Any] | str | None = None,
    *,
    by: str,
    progress: Progress | None = None,
    **fields: Any,
) -> Panel:
    """Fit the spec to the rows of each level of `by`. A biomarker that cannot be fitted fails alone."""
    spec, table, outcomes = as_spec(spec, fields), as_table(data), {}
    rows = split(table, by, spec)
    for name, outcome in fit_biomarkers(table, by, spec, rows):
        outcomes[name] = outcome
        (progress or ignore_progress)(len(outcomes) / len(rows))
    return Panel(outcomes)
