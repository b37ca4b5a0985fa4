"""Each subject's, site's or plate's own effects."""

from collections.abc import Iterator

import numpy as np

from longmix.collector import collector_paused
from longmix.design.build import measured_design
from longmix.errors import InputError, suggestion
from longmix.fitted.record import Fitted
from longmix.fitted.state import Effects
from longmix.schemas.base import defined_list
from longmix.schemas.prediction import RandomEffectsPage

# With sites, each row is conditioned against every site's error, so subjects are taken a few at a time.
SUBJECTS_AT_ONCE = 5_000


def _subject_effects(fitted: Fitted, wanted: range) -> Iterator[Effects]:
    whole = fitted.rows.whole
    for first in range(wanted.start, wanted.stop, SUBJECTS_AT_ONCE):
        rows = np.flatnonzero((whole.codes >= first) & (whole.codes < min(first + SUBJECTS_AT_ONCE, wanted.stop)))
        yield fitted.state.effects(measured_design(fitted.state.encoding, whole.table.take(rows)))


@collector_paused
def random_effects(fitted: Fitted, limit: int | None, offset: int, group: str | None) -> RandomEffectsPage:
    if offset < 0 or (limit or 0) < 0:
        raise InputError("invalid_request", "`limit` and `offset` cannot be negative.")
    state, subject = fitted.state, fitted.state.encoding.spec.subject
    names, window = (
        [own.name for own in state.encoding.groups],
        slice(offset, None if limit is None else offset + limit),
    )
    if group in names:
        own = state.group_effects(names.index(group))
        total, parts = (
            len(own.levels),
            [Effects(own.levels[window], own.terms, own.estimate[window], own.std_error[window])],
        )
    elif group not in (None, subject):
        raise InputError(
            "unknown_group", f"'{group}' is not a grouping column. {suggestion(str(group), [str(subject), *names])}"
        )
    elif not state.effect_names:
        raise InputError("not_applicable", "This model has no random effects of subjects.")
    else:
        total = len(fitted.rows.whole.subjects)
        parts = list(_subject_effects(fitted, range(total)[window]))
    subjects = [
        {
            "subject": level,
            "effects": [
                {"term": term, "estimate": value, "std_error": error}
                for term, value, error in zip(part.terms, values, errors, strict=True)
            ],
        }
        for part in parts
        for level, values, errors in zip(
            part.levels, defined_list(part.estimate), defined_list(part.std_error), strict=True
        )
    ]
    return RandomEffectsPage.model_validate({"group": group or subject, "total": total, "subjects": subjects})
