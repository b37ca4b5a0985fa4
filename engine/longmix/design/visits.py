"""The order of the scheduled visits.

`factors` does two jobs: it names a reference level and it orders visits. A list that has one visit out of place, at
its head, is doing only the first job, and must not make Week 12 the neighbour of Week 2.
"""

import re
from collections.abc import Mapping, Sequence

from longmix.errors import InputError, listing
from longmix.schemas.base import Notice

# A minus is a sign after a space, as in "Day -7", and a hyphen after a letter, as in "Visit-7".
_NUMBER = re.compile(r"((?:(?<!\w)-)?[0-9]+(?:\.[0-9]+)?(?:e[+-][0-9]+)?)")
_BEFORE_BASELINE = re.compile(r"screen|run.?in|wash.?out|enrol|baseline|\bpre|-[0-9]", re.IGNORECASE)


def order_visits(
    column: str, attended: Sequence[str], listed: Sequence[str], mean_time: Mapping[str, float], matters: bool
) -> tuple[list[str], list[Notice]]:
    """The attended and the listed visits in order. Where that is unknown: a refusal if it matters, else as given.

    `attended` are in the column's own order. `mean_time` is empty without a `time`.
    """
    visits = list(dict.fromkeys([*listed, *attended]))
    by_time = _sorted_by(attended, mean_time)
    evident = _by_number(visits) or by_time
    if len(listed) == len(visits):
        if evident is None:
            order = None if _head_is_misplaced(listed) else visits
        elif _agrees(listed, evident) or (by_time is not None and _agrees(listed, by_time)):
            order = visits
        elif _agrees(listed[1:], evident):
            order = evident
        else:
            message = f"The visits of '{column}' are taken in the order of `factors`, not as {listing(evident)}."
            return visits, [Notice(code="visit_order", message=message)] if matters else []
    else:
        order = evident if evident is not None and _agrees(listed[1:], evident) else None
    if order is None or len(order) < len(visits):
        # With two visits, either order gives the same model.
        if matters and len(visits) > 2:
            raise _unknown_order(column, visits, listed)
        return visits, []
    if matters and evident is None and len(order) > 2 and _may_follow_baseline(*order[:2]):
        message = f"As `factors` lists it, '{order[0]}' is taken to come before '{order[1]}' in '{column}'."
        return order, [Notice(code="visit_order", message=f"{message} If it is only the reference level, set `time`.")]
    if matters and listed and not _agrees(listed, order):
        message = f"'{listed[0]}' is the reference level of '{column}'. The visits keep their order: {listing(order)}."
        return order, [Notice(code="visit_order", message=message)]
    return order, []


def _agrees(listed: Sequence[str], order: Sequence[str]) -> bool:
    """Whether the visits that both hold come in the same order."""
    shared = set(listed) & set(order)
    return [visit for visit in listed if visit in shared] == [visit for visit in order if visit in shared]


def _sorted_by(visits: Sequence[str], key: Mapping[str, float]) -> list[str] | None:
    """None unless each visit has a key of its own."""
    distinct = {key[visit] for visit in visits if visit in key}
    return sorted(visits, key=key.__getitem__) if visits and len(distinct) == len(visits) else None


def _pattern(label: str) -> tuple[str, ...]:
    return tuple(text.strip().casefold().removesuffix("s") for text in _NUMBER.split(label)[::2])


def _by_number(visits: Sequence[str]) -> list[str] | None:
    """The order of labels that differ in one number only."""
    if len({_pattern(visit) for visit in visits}) != 1:
        return None
    numbers = zip(*([float(text) for text in _NUMBER.findall(visit)] for visit in visits), strict=True)
    varying = [values for values in numbers if len(set(values)) > 1]
    return _sorted_by(visits, dict(zip(visits, varying[0], strict=True))) if len(varying) == 1 else None


def _head_is_misplaced(listed: Sequence[str]) -> bool:
    """Whether the labels like the first are in numeric order but for it, as in Week 12, Baseline, Week 2."""
    alike = [visit for visit in listed if _pattern(visit) == _pattern(listed[0])]
    order = _by_number(alike)
    return order is not None and order != alike and _agrees(alike[1:], order)


def _may_follow_baseline(first: str, second: str) -> bool:
    return "baseline" in second.casefold() and not _BEFORE_BASELINE.search(first)


def _unknown_order(column: str, visits: Sequence[str], listed: Sequence[str]) -> InputError:
    problem = (
        f"The order of the visits in '{column}' is not known, and the correlation depends on it: {listing(visits)}."
    )
    if listed and len(listed) == len(visits):
        problem += f" '{listed[0]}' seems to come first in `factors` only as the reference level."
    elif listed:
        problem += f" `factors` does not list {listing(visits[len(listed) :])}."
    advice = "List every visit in `factors` from first to last, or give a numeric `visit` column, or set `time`."
    return InputError("unknown_visit_order", f"{problem} {advice}")
