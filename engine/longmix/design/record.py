"""The design: one table's rows as arrays, grouped by subject.

n is the number of rows, N of subjects, p of fixed-effect columns and q of a subject's random effects.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from propcache.api import cached_property

from longmix.arrays import Floats, Integers
from longmix.schemas.base import Notice


@dataclass(frozen=True)
class GroupDesign:
    """Random effects of a grouping column other than the subject, such as site or plate."""

    codes: Integers
    """(n,) position among the encoding's levels of the group followed by `new_levels`; -1 where none is given."""
    random: Floats
    """(n, effects)."""
    new_levels: tuple[str, ...] = ()
    """Levels in the rows that the encoding lacks."""


@dataclass(frozen=True)
class ExposureSamples:
    """Every exposure sample of the design's subjects in time order, from rows with or without a response."""

    starts: Integers
    """(N + 1,) subject i owns samples starts[i] to starts[i + 1]."""
    time: Floats
    value: Floats
    first_time: Floats
    """(N,) the time of each subject's first row, where a delayed system starts."""


@dataclass(frozen=True)
class Design:
    """Rows are grouped by subject. Where R is not diagonal they are in visit order, or under `car1` in time order."""

    subjects: Sequence[str]
    starts: Integers
    """(N + 1,) subject i owns rows starts[i] to starts[i + 1]."""
    rows: Integers
    """(n,) each row's position in the table it came from."""
    fixed: Floats
    """(n, p) X, column-major, aliased columns included."""
    random: Floats
    """(n, q) the subject's Z, column-major."""
    response: Floats | None = None
    """(n,) y as the formula writes it; for a censored row, its limit. The offset is not subtracted."""
    offset: Floats | None = None
    censoring: Integers | None = None
    """(n,) -1 below its limit, 1 above it, 0 measured; None if no row is censored."""
    time: Floats | None = None
    """(n,) never missing where the likelihood reads it; otherwise NaN in a row without one."""
    visit: Integers | None = None
    """(n,) position among the encoding's visits; -1 in a row without one, where R does not read it."""
    variance_covariate: Floats | None = None
    """(n,) what `residual.variance.of` names: numbers, or positions among the encoding's variance levels."""
    groups: tuple[GroupDesign, ...] = ()
    exposure: Floats | None = None
    """(n,) the row's own exposure, for an exposure-response curve without a delay."""
    exposure_samples: ExposureSamples | None = None
    """For an exposure-response curve with a delay. A row to predict may lie before its subject's `first_time`."""
    notices: tuple[Notice, ...] = ()
    """What was left out or assumed for history or rows to predict."""

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def n_subjects(self) -> int:
        return len(self.starts) - 1

    def predictor(self, coefficients: Floats) -> Floats:
        """(n,) Xβ plus the offset."""
        product: Floats = self.fixed.dot(coefficients)
        return product if self.offset is None else product + self.offset

    @cached_property
    def sizes(self) -> Integers:
        """(N,) rows per subject."""
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def owner(self) -> Integers:
        """(n,) each row's subject."""
        return np.repeat(np.arange(self.n_subjects), self.sizes)
