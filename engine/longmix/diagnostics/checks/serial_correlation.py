"""Are a subject's residuals related in a way that the model misses: between neighbours in time, or by a drift?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import ndtr

from longmix.arrays import Floats, Integers
from longmix.design.ordering import in_order
from longmix.diagnostics.axes import Axis, slope_columns
from longmix.diagnostics.covariance_scores import Pattern, RandomEffect
from longmix.diagnostics.edits import Block, blocks_of, suggest, with_blocks
from longmix.diagnostics.evidence import Departure, not_applicable, ranked, verdict
from longmix.diagnostics.examination import Examination
from longmix.schemas.diagnostics import Check, Suggestion
from longmix.schemas.spec import CorrelationName

NAME = "serial_correlation"
# A neglected correlation of 0.1 between neighbours changes a slope's standard error by 10% at most.
NOTABLE_CORRELATION = 0.1
# The variance that a missing random effect would add to a row, as a share of the residual variance.
NOTABLE_VARIANCE = 0.05
MOST_UNSTRUCTURED_VISITS = 12

Link: TypeAlias = Literal["neighbours", "drift", "level"]


class Neighbours(Pattern):
    """Links each occasion with the next: by 1 across a typical gap, and by less across a longer one.

    Rows that share a time form one occasion, so that their order in the table does not matter.
    """

    def __init__(self, owner: Integers, time: Floats) -> None:
        known = ~np.isnan(time)
        self._order = in_order(owner, None if known.all() else known, time)
        self.diagonal, owner, time = np.zeros(len(owner)), owner[self._order], time[self._order]
        starts = np.flatnonzero((np.diff(owner, prepend=-1) != 0) | (np.diff(time, prepend=np.nan) != 0))
        self._starts, self._sizes = starts, np.diff(starts, append=len(time))
        follows, gaps = np.diff(owner[starts]) == 0, np.diff(time[starts])
        links = np.zeros(len(gaps))
        if follows.any():
            links[follows] = np.exp(1 - gaps[follows] / np.median(gaps[follows]))
        self.square_trace = float(2 * links @ links)
        self._links = links / np.sqrt(self._sizes[1:] * self._sizes[:-1])
        self.has_ties = len(starts) < len(time)

    def apply(self, rows: Floats) -> Floats:
        totals = rows[:, self._order]
        if self.has_ties:
            totals = np.add.reduceat(totals, self._starts, axis=1)
        linked, result = np.zeros_like(totals), np.zeros_like(rows)
        linked[:, 1:] = totals[:, :-1] * self._links
        linked[:, :-1] += totals[:, 1:] * self._links
        result[:, self._order] = linked.repeat(self._sizes, axis=1) if self.has_ties else linked
        return result


def check(exam: Examination) -> Check:
    if exam.errors_untestable:
        return not_applicable(NAME, exam.errors_untestable)
    if exam.design.sizes.max() == 1:
        return not_applicable(NAME, "No subject has more than one row.")
    if exam.time is None:
        return not_applicable(NAME, "The order of a subject's rows is unknown. Set `time` or `visit`.")
    if exam.spec.residual.correlation == "unstructured":
        return not_applicable(NAME, "The model estimates the correlation of every pair of visits.")
    neighbours = Neighbours(exam.design.owner, exam.time.values)
    tests = ranked(list(_tests(exam, exam.time, neighbours)))
    if not tests:
        return not_applicable(NAME, "Subjects have too few rows to tell serial correlation from the random effects.")
    worst, column = tests[0], exam.time.column
    added = f"which adds about {worst.effect_size:.0%} to the residual variance"
    seen = {
        "neighbours": f"A subject's neighbouring residuals in '{column}' are correlated, "
        f"by roughly {worst.effect_size:.2f} beyond what the model allows.",
        "drift": f"Subjects' residuals drift apart over '{column}', {added}.",
        "level": f"A subject's residuals share a level of their own, {added}.",
    }[worst.topic]
    unseen = f"No further correlation was seen among a subject's residuals over '{column}'."
    advice = "Standard errors may be wrong. Try a richer covariance, or `vcov` 'cr2', which does not rely on it."
    concerns = [own for own in tests if own.is_concern]
    suggestions = list(_suggestions(exam, exam.time, concerns, neighbours.has_ties))
    if exam.spec.method == "fixed_effects":
        suggestions = [suggest("Use sandwich standard errors.", exam.spec, vcov="cr2")]
    return verdict(NAME, worst, seen, unseen, advice, suggestions=suggestions)


def _tests(exam: Examination, time: Axis, neighbours: Neighbours) -> Iterator[Departure[Link]]:
    model = exam.errors
    if neighbours.square_trace and (score := exam.scores.test(neighbours)):
        correlation = float(np.clip(score.estimate, -1, 1))
        yield Departure(
            "neighbours", score.deviate, score.p_value, correlation, abs(correlation) > NOTABLE_CORRELATION, 3
        )
    missing: dict[Link, Floats] = {}
    if time.role == "time" and time.column not in slope_columns(exam.fitted):
        known = ~np.isnan(time.values)
        centres = model.sums(np.where(known, time.values, 0)) / np.maximum(model.sums(known.astype(float)), 1)
        missing["drift"] = np.nan_to_num(time.values - model.at_rows(centres))
    if not exam.fitted.state.effect_names and exam.spec.method != "fixed_effects":
        missing["level"] = np.ones(exam.design.n_rows)
    for link, column in missing.items():
        if column.any() and (score := exam.scores.test(RandomEffect(model, model.whiten(column[None])[0]))):
            share = score.estimate * np.mean(np.square(column / model.scales))
            yield Departure(link, score.deviate, ndtr(-score.deviate), share, share > NOTABLE_VARIANCE)


def _suggestions(exam: Examination, time: Axis, concerns: list[Departure[Link]], ties: bool) -> Iterator[Suggestion]:
    links, structures = [own.topic for own in concerns], exam.is_gaussian and not ties
    for concern in concerns:
        if concern.topic != "neighbours":
            yield _with_effect(exam, time, slope="drift" in links)
        elif structures and exam.spec.residual.correlation in ("independent", "compound_symmetry"):
            yield from _serial(exam, time, concern.effect_size > 0)
    if not concerns or not structures:
        return
    if "neighbours" in links and len(links) > 1 and time.role == "time":
        spec = _with_effect(exam, time, slope="drift" in links).spec
        residual = spec.residual.model_copy(update={"correlation": "car1"})
        yield suggest(
            "Add both the random effect and the 'car1' correlation.", spec, time=time.column, residual=residual
        )
    if exam.spec.visit is not None and len(exam.encoding.visits or ()) <= MOST_UNSTRUCTURED_VISITS:
        others = [block for block in blocks_of(exam.spec) if block.grouping != exam.encoding.subject_grouping]
        changes = {"formula": with_blocks(exam.spec.formula, others)}
        yield _with_correlation(exam, "unstructured", "in place of the subject's random effects", changes)


def _serial(exam: Examination, time: Axis, positive: bool) -> Iterator[Suggestion]:
    if positive and time.role == "time":
        yield _with_correlation(exam, "car1", f"over '{time.column}'", {"time": time.column})
    elif exam.spec.visit is not None or time.n_distinct <= exam.design.sizes.max():
        visit = exam.spec.visit or time.column
        yield _with_correlation(exam, "ar1", f"over '{visit}'", {"visit": visit})


def _with_correlation(exam: Examination, name: CorrelationName, words: str, changes: dict[str, str]) -> Suggestion:
    residual = exam.spec.residual.model_copy(update={"correlation": name})
    return suggest(f"Use the '{name}' correlation {words}.", exam.spec, residual=residual, **changes)


def _with_effect(exam: Examination, time: Axis, slope: bool) -> Suggestion:
    """The slope joins the subject's random intercept, which is added if there is none."""
    grouping, blocks = exam.encoding.subject_grouping, blocks_of(exam.spec)
    own = next((block for block in blocks if block.grouping == grouping and block.intercept), Block(grouping, True, ()))
    wider = replace(own, slopes=(*own.slopes, time.text)) if slope else own
    formula = with_blocks(exam.spec.formula, [wider, *(block for block in blocks if block != own)])
    return suggest(f"Give each subject the random effects {wider.text}.", exam.spec, formula=formula)
