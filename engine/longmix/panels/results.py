"""A panel's results as one table: adjusted for multiplicity, filtered and sorted."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from longmix.arrays import Floats
from longmix.errors import InputError, listing, suggestion
from longmix.schemas.base import Notice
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
        reference_levels=outcome.reference_levels,
        warnings=outcome.warnings,
        fixed_effects=[PanelEffect(**vars(effect)) for effect in outcome.fixed_effects],
    )


def benjamini_hochberg(p_values: Floats) -> Floats:
    order = np.argsort(-p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted


def _set_apart(result: BiomarkerResult, usual: Mapping[str, str]) -> tuple[set[str], list[Notice]]:
    """The terms whose name is the panel's but whose meaning is not, because a factor has another reference level."""
    terms, notices = set[str](), []
    parts = {effect.term: set(effect.term.split(":")) - {"Intercept"} for effect in result.fixed_effects}
    for factor, level in result.reference_levels.items():
        if level != usual[factor]:
            # In years * arm, `years` is the slope in the reference arm, so it changes with the reference too.
            holding = [own for own in parts.values() if any(part.startswith(f"{factor}[") for part in own)]
            changed = [term for term, own in parts.items() if any(own <= other for other in holding)]
            terms.update(changed)
            message = (
                f"The reference level of {factor} is '{level}' here, but '{usual[factor]}' in most of the panel. "
                f"So {listing(changed)} mean something else here, and have no adjusted p-value."
            )
            notices.append(Notice(code="other_reference_level", message=message))
    return terms, notices


def adjusted(results: Sequence[BiomarkerResult]) -> list[BiomarkerResult]:
    """A whole panel's results, with `p_adjusted` filled in."""
    references = Counter(pair for result in results for pair in result.reference_levels.items())
    usual = dict(pair for pair, _ in reversed(references.most_common()))
    apart = [
        _set_apart(result, usual) if result.reference_levels.items() - usual.items() else (set(), [])
        for result in results
    ]
    p_values: dict[str, dict[int, float]] = defaultdict(dict)
    for at, result in enumerate(results):
        for effect in result.fixed_effects:
            if effect.p_value is not None and effect.term not in apart[at][0]:
                p_values[effect.term][at] = effect.p_value
    p_adjusted = {
        (term, at): value
        for term, own in p_values.items()
        for at, value in zip(own, benjamini_hochberg(np.array(list(own.values()))).tolist(), strict=True)
    }

    def filled(at: int, result: BiomarkerResult) -> BiomarkerResult:
        effects = [
            own.model_copy(update={"p_adjusted": p_adjusted.get((own.term, at))}) for own in result.fixed_effects
        ]
        return result.model_copy(update={"fixed_effects": effects, "warnings": result.warnings + apart[at][1]})

    return [filled(at, result) for at, result in enumerate(results)]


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
