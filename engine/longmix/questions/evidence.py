"""What is known of the subjects in a request: their `history` or, failing that, their fitted rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from longmix.design.build import measured_design
from longmix.design.grouping import ANONYMOUS, named_subjects
from longmix.errors import InputError, listing
from longmix.fitted.record import Fitted
from longmix.fitted.state import FittedState
from longmix.questions.constants import SubjectConstants
from longmix.schemas.base import Notice, Row
from longmix.schemas.prediction import Conditioning
from longmix.tables.table import Table

SUBJECTS_KEPT = 256


@dataclass(frozen=True)
class Evidence:
    table: Table | None = None
    posterior: Any = None
    position: dict[str, int] = field(default_factory=dict)
    """Of each subject in `posterior`."""
    from_history: frozenset[str] = frozenset()
    notices: tuple[Notice, ...] = ()
    state: FittedState[Any] | None = None
    """The form of the model that made `posterior`, and can read it."""

    def source(self, subject: str) -> Conditioning:
        if subject not in self.position:
            return "prior"
        return "history" if subject in self.from_history else "fitted_rows"


class EvidenceFinder:
    """Remembers the last few subjects, since a dashboard asks about one patient many times."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted
        self._of_one = lru_cache(SUBJECTS_KEPT)(lambda subject: _gather(fitted, [subject], None))

    def find(self, subjects: Sequence[str], history: list[Row] | None) -> Evidence:
        if len(subjects) == 1 and not history:
            return self._of_one(subjects[0])
        return _gather(self.fitted, subjects, Table.from_rows(history) if history else None)


def _gather(fitted: Fitted, subjects: Sequence[str], history: Table | None) -> Evidence:
    encoding, notices, named = fitted.state.encoding, [], frozenset[str]()
    if history is not None:
        if encoding.spec.subject is None:
            raise InputError("not_applicable", "This model has no subjects, so `history` says nothing about new rows.")
        named = frozenset(named_subjects(history, encoding.subject_columns, encoding.spec.subject).levels)
        notices = _unused_history(named.difference(subjects), encoding.spec.subject)
        history = _completed(fitted, history)
    # The history comes first, so that a message about one of its rows gives the number that the user knows.
    tables = [history] if history is not None else []
    tables += fitted.rows.of_subjects(
        [subject for subject in subjects if subject != ANONYMOUS and subject not in named]
    )
    if not tables:
        return Evidence()
    table = Table.concatenate(tables)
    measured = measured_design(encoding, table)
    if history is not None:
        notices += (measured if len(tables) == 1 else measured_design(encoding, history)).notices
    state = fitted.state
    if measured.censoring is not None:
        # Imported here because it brings the whole integrator, which most models never need.
        from longmix.generalized.censored_history import with_censoring

        state = with_censoring(state, measured)
    posterior = state.condition(measured) if measured.n_rows else None
    position = {subject: at for at, subject in enumerate(measured.subjects)}
    return Evidence(table, posterior, position, named, tuple(notices), state)


def _completed(fitted: Fitted, history: Table) -> Table:
    """A known subject's history need not repeat their constant covariates or their site."""
    encoding = fitted.state.encoding
    roles, spec = encoding.roles, encoding.spec
    needed = (*roles.measured_columns, *(name for group in encoding.groups for name in group.columns))
    if not (lacking := [name for name in dict.fromkeys(needed) if name not in history]):
        return history
    plates = (name for group in encoding.groups if not group.holds_subjects for name in group.columns)
    never_constant = {*roles.formula.response_columns, *plates, spec.time, spec.visit, roles.exposure}
    never_constant.update(name for term in encoding.plans.random.terms for name in term.columns)
    if required := [name for name in lacking if name in never_constant]:
        raise InputError("missing_value", f"Each row of `history` needs {listing(required)}.")
    codes, subjects = named_subjects(history, encoding.subject_columns, spec.subject)
    known = fitted.rows.of_subjects(list(filter(None, subjects)))
    constants = SubjectConstants(encoding, Table.concatenate(known) if known else None, subjects)
    filled = (constants.column(name, codes, "Give it in each row of `history`.") for name in lacking)
    return Table.from_columns([*history.columns, *filled])


def _unused_history(unused: frozenset[str], column: str) -> list[Notice]:
    if ANONYMOUS in unused:
        raise InputError("missing_subject", f"The rows name their subject and `history` does not. Give it '{column}'.")
    if not unused:
        return []
    message = f"No row has the '{column}' {listing(sorted(unused))}, so that history was not used."
    return [Notice(code="history_not_used", message=message)]
