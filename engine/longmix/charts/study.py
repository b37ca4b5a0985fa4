"""What several charts of one model share. Each part is worked out when it is first needed, and once."""

from collections.abc import Mapping
from functools import cached_property

from longmix.arrays import Integers
from longmix.charts import theme
from longmix.charts.columns import Columns, levels_of
from longmix.charts.vega import Legend, Values
from longmix.diagnostics.residuals import RowResiduals, row_residuals
from longmix.errors import InputError, suggestion
from longmix.fitted.record import Fitted
from longmix.questions.asked import RequestReader
from longmix.questions.evidence import EvidenceFinder
from longmix.questions.time_grid import time_column


class Study:
    def __init__(self, fitted: Fitted) -> None:
        self.fitted, self.encoding = fitted, fitted.state.encoding
        self.spec = self.encoding.spec
        self.is_declared = fitted.state.summary.n_observations is None
        self.evidence = EvidenceFinder(fitted)
        self.requests = RequestReader(self.evidence)

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.encoding, self.fitted.rows.whole, self.fitted.rows.design)

    @cached_property
    def residuals(self) -> RowResiduals:
        return row_residuals(self.fitted)

    @cached_property
    def time(self) -> str:
        """The column that predictions take for time. Failing a stated one or a slope, it changes within subjects."""
        slopes = {name for term in self.encoding.plans.random.terms for name in term.columns}
        needs_no_rows = self.spec.time or self.spec.visit or len(slopes) == 1 or self.is_declared
        changing = None if needs_no_rows else self.columns.changing
        try:
            column = time_column(self.encoding, changing or ())
        except InputError:
            column = None
        if column is None or (changing is not None and column not in changing):
            raise InputError("not_applicable", "This chart needs times. Set `time` or `visit` in the spec.")
        return column

    def require_subjects(self) -> str:
        if self.spec.subject is None:
            raise InputError("not_applicable", "This model has no subjects. Set `subject` in the spec.")
        return self.spec.subject

    def colour_factor(self, chosen: str | None) -> str | None:
        """By default a factor that is constant within subjects, such as the arm, and best one that acts over time."""
        factors = [
            name
            for name in self.encoding.formula.covariate_columns
            if name != self.time and 1 < len(levels_of(self.encoding, name) or ()) <= len(theme.PALETTE)
        ]
        if chosen is not None and chosen not in factors:
            problem = f"`by` must be a factor of the model with at most {len(theme.PALETTE)} levels, not '{chosen}'."
            raise InputError("invalid_request", f"{problem} {suggestion(chosen, factors)}")
        constant = [name for name in factors if name not in self.columns.changing]
        with_time = {name for term in self.encoding.terms if self.time in term.columns for name in term.columns}
        return chosen or min(constant, key=lambda name: name not in with_time, default=None)

    def legend(self, factor: str | None, alone: str) -> Legend:
        """A colour for each level of the factor or, without one, a single entry."""
        if factor is None:
            return Legend(None, {alone: theme.BLUE})
        levels = levels_of(self.encoding, factor) or []
        return Legend(self.columns.title(factor), dict(zip(levels, theme.PALETTE, strict=False)))

    def row_tips(self, rows: Integers) -> Mapping[str, Values]:
        """Who the design's rows are."""
        design = self.fitted.rows.design
        tips: dict[str, Values] = {"Row": self.fitted.rows.whole.row_numbers[design.rows[rows]]}
        if self.spec.subject is not None:
            tips["Subject"] = [design.subjects[owner] for owner in design.owner[rows].tolist()]
        return tips
