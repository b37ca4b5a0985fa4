"""The short form of a prediction: subjects at a grid of times, with their constant covariates filled in."""

from collections.abc import Sequence

from longmix.design.encoding import Encoding
from longmix.design.grouping import ANONYMOUS, named_subjects, positions_among
from longmix.errors import InputError, suggestion
from longmix.formula.syntax import Call, columns_of, input_name, inputs_of
from longmix.questions.constants import SubjectConstants
from longmix.schemas.base import Row
from longmix.schemas.spec import Value
from longmix.tables.table import Table, cell_text


def needed_columns(encoding: Encoding, given: Row | None = None) -> list[str]:
    """The columns that a row to predict must have. lag() and between() read the subject's measured rows instead."""
    roles, spec = encoding.roles, encoding.spec
    own = (
        node
        for node in inputs_of(*roles.formula.variables)
        if not isinstance(node, Call) or (node.function == "within" and input_name(node) not in (given or ()))
    )
    time, visit = spec.time if roles.needs_time else None, spec.visit if roles.indexed_by_visit else None
    others = (time, visit, roles.variance_column, None if roles.delayed else roles.exposure)
    return list(dict.fromkeys((*columns_of(*own), *filter(None, others))))


def time_column(encoding: Encoding, changing: Sequence[str] = ()) -> str:
    """`time` or `visit` if the spec has one, else the only column with a random slope, or that changes."""
    spec, needed = encoding.spec, needed_columns(encoding)
    if stated := next((name for name in (spec.time, spec.visit) if name in needed), spec.time):
        return stated
    slopes = list(dict.fromkeys(name for term in encoding.plans.random.terms for name in term.columns))
    for candidates in (slopes, changing, [spec.visit] if spec.visit else needed):
        if len(candidates) == 1:
            return candidates[0]
    raise InputError(
        "missing_time", "The model does not say which column is time. Set `time` in the spec, or give `rows`."
    )


def grid_subjects(encoding: Encoding, subjects: Sequence[Value] | None, at: Row) -> list[str]:
    """The subjects' labels. Where ids repeat across sites, `at` may give the site."""
    for name in at:
        if name == encoding.spec.subject:
            raise InputError("invalid_request", f"Give '{name}' in `subjects`, not in `at`.")
        if name not in encoding.columns and name not in encoding.covariates:
            advice = suggestion(name, needed_columns(encoding))
            raise InputError("unknown_column", f"`at` names '{name}', which the model does not use. {advice}")
    if subjects is None or len(encoding.subject_columns) < 2:
        return [cell_text(subject) for subject in subjects or [ANONYMOUS]]
    table = Table.from_rows([{**at, str(encoding.spec.subject): subject} for subject in subjects])
    codes, labels = named_subjects(table, encoding.subject_columns, encoding.spec.subject)
    return [labels[code] for code in codes.tolist()]


def grid_rows(
    encoding: Encoding, subjects: Sequence[str], times: Sequence[Value], at: Row, context: Table | None
) -> Table:
    """Each subject at each time. `context` holds their measured rows."""
    subject, distinct = encoding.spec.subject, list(dict.fromkeys(subjects))
    constants = SubjectConstants(encoding, context, distinct)
    wanted = [name for name in needed_columns(encoding, at) if name not in at]
    time = time_column(encoding, [] if encoding.spec.time else list(filter(constants.changes, wanted)))
    if time in at:
        raise InputError("invalid_request", f"`times` gives '{time}', so `at` cannot give it too.")

    # A label such as site:id stands for all of its columns.
    shared = {name: value for name, value in at.items() if name not in encoding.subject_columns or not any(subjects)}
    given = Table.from_rows(
        [{**shared, time: value} | ({subject: name} if subject else {}) for name in subjects for value in times]
    )
    whose = positions_among(subjects, distinct)[:-1].repeat(len(times))
    remedy = "Give it a value in `at`, or give `rows`."
    return Table.from_columns(
        [*given.columns, *(constants.column(name, whose, remedy) for name in wanted if name not in given)]
    )
