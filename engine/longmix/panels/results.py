"""A panel's results as one table: adjusted for multiplicity, filtered and sorted."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from longmix.arrays import Floats
from longmix.errors import InputError, suggestion
from longmix.schemas.panel import BiomarkerError, BiomarkerResult, PanelEffect, PanelResults, ResultsQuery
from longmix.schemas.summary import ModelSummary


def result_of(biomarker: str, outcome: ModelSummary | InputError) -> BiomarkerResult:
    """One biomarker's result, before adjustment."""
    if isinstance(outcome, InputError):
        return BiomarkerResult(
            by=biomarker, status="failed", error=BiomarkerError(code=outcome.code, detail=outcome.detail)
        )
    return BiomarkerResult(
        by=biomarker,
        status="succeeded",
        model_id=outcome.id,
        n_observations=outcome.n_observations,
        converged=outcome.converged,
        singular=outcome.singular,
        warnings=outcome.warnings,
        fixed_effects=[PanelEffect(**vars(effect)) for effect in outcome.fixed_effects],
    )


def benjamini_hochberg(p_values: Floats) -> Floats:
    order = np.argsort(-p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted


def adjusted(results: Sequence[BiomarkerResult]) -> list[BiomarkerResult]:
    """A whole panel's results, with `p_adjusted` filled in."""
    p_values = defaultdict(list)
    for result in results:
        for effect in result.fixed_effects:
            if effect.p_value is not None:
                p_values[effect.term].append(effect.p_value)
    remaining = {term: iter(benjamini_hochberg(np.array(own)).tolist()) for term, own in p_values.items()}

    def filled(effect: PanelEffect) -> PanelEffect:
        return (
            effect if effect.p_value is None else effect.model_copy(update={"p_adjusted": next(remaining[effect.term])})
        )

    return [result.model_copy(update={"fixed_effects": list(map(filled, result.fixed_effects))}) for result in results]


def terms_of(results: Sequence[BiomarkerResult]) -> list[str]:
    return list(dict.fromkeys(effect.term for result in results for effect in result.fixed_effects))


def select(results: Sequence[BiomarkerResult], query: ResultsQuery) -> PanelResults:
    """`results` are adjusted, and in the order of their biomarkers. Those without the sort's value come last."""
    term, terms = query.term, terms_of(results)
    if term is None and (query.sort != "by" or query.max_p_adjusted is not None):
        raise InputError("missing_term", f"Say which `term` to sort or filter by. {suggestion('', terms)}")
    if term is not None and terms and term not in terms:
        raise InputError("unknown_term", f"No biomarker has the term '{term}'. {suggestion(term, terms)}")

    def value(result: BiomarkerResult, field: str) -> float | None:
        return next((getattr(effect, field) for effect in result.fixed_effects if effect.term == term), None)

    kept = [result for result in results if query.status in (None, result.status)]
    if (most := query.max_p_adjusted) is not None:
        kept = [result for result in kept if (p := value(result, "p_adjusted")) is not None and p <= most]
    if query.sort != "by":
        sign = -1 if query.descending else 1
        kept.sort(key=lambda result: np.inf if (own := value(result, query.sort)) is None else sign * own)
    elif query.descending:
        kept.reverse()
    page = kept[query.offset :][: query.limit]
    if term is not None:
        page = [
            result.model_copy(update={"fixed_effects": [own for own in result.fixed_effects if own.term == term]})
            for result in page
        ]
    return PanelResults(total=len(kept), results=page)
