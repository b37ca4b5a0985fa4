"""Residuals of the fitted rows."""

from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.collector import collector_paused
from longmix.design.record import Design
from longmix.fitted.record import Fitted
from longmix.schemas.base import defined_list
from longmix.schemas.diagnostics import ResidualsPage

CENSORING_WORDS = {-1: "below", 0: None, 1: "above"}


@dataclass(frozen=True)
class RowResiduals:
    """Each array is (n,), in the order of the design's rows."""

    design: Design
    row: Integers
    """The position in the dataset."""
    observed: Floats
    population: Floats
    latent: Floats
    normalised: Floats

    @property
    def marginal(self) -> Floats:
        return self._where_measured(self.observed - self.population)

    @property
    def conditional(self) -> Floats:
        return self._where_measured(self.observed - self.latent)

    def _where_measured(self, differences: Floats) -> Floats:
        censoring = self.design.censoring
        return differences if censoring is None else np.where(censoring == 0, differences, np.nan)


def subject_name(design: Design, subject: int) -> str:
    """Through a slice, which does not spell out every other subject's name."""
    return design.subjects[subject : subject + 1][0]


def row_residuals(fitted: Fitted) -> RowResiduals:
    design = fitted.rows.design
    assert design.response is not None
    fit, row = fitted.state.row_fit(design), fitted.rows.whole.row_numbers[design.rows]
    return RowResiduals(design, row, design.response, fit.population, fit.latent, fit.normalised)


@collector_paused
def residuals(fitted: Fitted, limit: int | None, offset: int) -> ResidualsPage:
    found = row_residuals(fitted)
    design = found.design
    chosen = np.argsort(found.row)[offset : None if limit is None else offset + limit]
    numbers = ["observed", "population", "marginal", "normalised"]
    numbers += ["latent", "conditional"] if fitted.state.follows_subjects else []
    columns = {name: defined_list(getattr(found, name)[chosen]) for name in numbers}
    columns["row"] = found.row[chosen].tolist()
    named = fitted.state.encoding.spec.subject is not None
    columns["subject"] = [design.subjects[owner] if named else None for owner in design.owner[chosen].tolist()]
    if design.time is not None:
        columns["time"] = defined_list(design.time[chosen])
    if design.censoring is not None:
        columns["censored"] = [CENSORING_WORDS[side] for side in design.censoring[chosen].tolist()]
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    return ResidualsPage.model_validate({"total": design.n_rows, "rows": rows})
