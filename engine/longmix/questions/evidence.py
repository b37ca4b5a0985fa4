"""What is known of the subjects in a request: their `history` or, failing that, their fitted rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from longmix.design.build import measured_design
from longmix.design.grouping import ANONYMOUS, named_subjects
from longmix.design.record import Design
from longmix.errors import InputError, listing
from longmix.fitted.record import Fitted
from longmix.fitted.rows import PAGES_KEPT
from longmix.fitted.state import FittedState
from longmix.questions.constants import SubjectConstants
from longmix.schemas.base import Notice, Row
from longmix.schemas.prediction import Conditioning
from longmix.tables.table import Table

SUBJECTS_KEPT = 256


class Evidence(NamedTuple):
    rows: Callable[[], Table | None] = lambda: None
    """Gives the subjects' measured rows, which most predictions do not need."""
    posterior: Any = None
    position: Mapping[str, int] = {}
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
        self._of_page = lru_cache(PAGES_KEPT)(lambda page: _learn(fitted, page.table))
        self._rows_of = lru_cache(SUBJECTS_KEPT)(lambda subject: next(iter(fitted.rows.of_subjects([subject])), None))

    def find(self, subjects: Sequence[str], history: list[Row] | None) -> Evidence:
        if len(subjects) != 1 or history:
            return _gather(self.fitted, subjects, Table.from_rows(history) if history else None)
        [subject], fitted = subjects, self.fitted
        if subject != ANONYMOUS and not fitted.state.follows_subjects:
            return Evidence(partial(self._rows_of, subject))
        # A page has to be read whole. Where it can be conditioned whole too, its other subjects then cost nothing.
        page = fitted.rows.page_with(subject) if subject != ANONYMOUS and fitted.state.conditions_in_bulk() else None
        if page is None:
            return self._of_one(subject)
        known = self._of_page(page)
        if subject not in known.position:
            return Evidence()
        return Evidence(partial(self._rows_of, subject), known.posterior, known.position)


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
    evidence = _learn(fitted, Table.concatenate(tables))
    if history is not None:
        notices += evidence.notices if len(tables) == 1 else measured_design(encoding, history).notices
    return evidence._replace(from_history=named, notices=tuple(notices))


def _learn(fitted: Fitted, table: Table) -> Evidence:
    return conditioned(fitted.state, measured_design(fitted.state.encoding, table), lambda: table)


def conditioned(
    state: FittedState[Any], measured: Design, rows: Callable[[], Table], from_history: frozenset[str] = frozenset()
) -> Evidence:
    if measured.censoring is not None:
        # Imported here because it brings the whole integrator, which most models never need.
        from longmix.generalized.censored_history import with_censoring

        state = with_censoring(state, measured)
    posterior = state.condition(measured) if measured.n_rows else None
    position = {subject: at for at, subject in enumerate(measured.subjects)}
    return Evidence(rows, posterior, position, from_history, measured.notices, state)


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
