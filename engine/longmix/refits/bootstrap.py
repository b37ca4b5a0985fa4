"""The parametric bootstrap of a linear mixed model: percentile intervals, or a likelihood-ratio test."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.learn import Prepared, prepare
from longmix.errors import InputError
from longmix.estimation.grouping import effect_sets
from longmix.fitted.record import Fitted
from longmix.fitted.rows import RowsInMemory
from longmix.fitted.state import Progress
from longmix.kinds import fit_prepared, kind_of
from longmix.linear.fit import fit_all
from longmix.linear.reweighting import depends_on_fitted
from longmix.linear.state import LinearState
from longmix.refits.comparison import deviance_change, likelihood_ratio_test
from longmix.refits.footing import Candidate, on_common_footing
from longmix.refits.simulation import simulated
from longmix.schemas.base import Notice, defined
from longmix.schemas.inference import Bootstrap, BootstrapInterval, BootstrapRequest, LikelihoodRatioTest
from longmix.schemas.spec import Spec
from longmix.schemas.summary import ModelSummary

# Replicates are fitted together, as many as hold this many rows; but few enough that progress is reported often.
BATCH_ROWS = 200_000
LARGEST_BATCH = 50
# With fewer replicates than this beyond each end, a percentile interval is mostly chance.
FEWEST_IN_TAIL = 5


class _Quantity(NamedTuple):
    component: str
    group: str | None
    name: str


def _quantities(summary: ModelSummary, encoding: Encoding) -> dict[_Quantity, float | None]:
    blocks = {own.group: own.blocks for own in effect_sets(encoding, 0)}
    found = {_Quantity("fixed_effects", None, effect.term): effect.estimate for effect in summary.fixed_effects}
    for own in summary.random_effects:
        for at, term in enumerate(own.terms):
            found[_Quantity("random_effects", own.group, f"variance[{term}]")] = own.covariance[at][at]
        for row, column in (pair for block in blocks[own.group] for pair in combinations(block, 2)):
            for name, matrix in (("covariance", own.covariance), ("correlation", own.correlation)):
                label = f"{name}[{own.terms[row]}, {own.terms[column]}]"
                found[_Quantity("random_effects", own.group, label)] = matrix[row][column]
    found[_Quantity("residual", None, "variance")] = summary.residual.variance
    found |= {_Quantity("residual", None, own.name): own.estimate for own in summary.residual.parameters}
    return found | ({_Quantity("icc", None, "icc"): summary.icc.estimate} if summary.icc else {})


def _refitted(prepared: Prepared, responses: Sequence[Floats]) -> list[ModelSummary | None]:
    """None where a refit fails. `responses` are in the dataset's order."""
    place = np.argsort(np.argsort(prepared.design.rows))
    batch = [replace(prepared, design=replace(prepared.design, response=response[place])) for response in responses]
    if not depends_on_fitted(prepared.encoding.spec):
        return [
            None if isinstance(own, InputError) or not own.summary.converged else own.summary for own in fit_all(batch)
        ]
    return [_refitted_alone(own) for own in batch]


def _refitted_alone(prepared: Prepared) -> ModelSummary | None:
    try:
        summary = fit_prepared(prepared).summary
    except InputError:
        return None
    return summary if summary.converged else None


def _replicates(
    models: Sequence[Candidate], request: BootstrapRequest, progress: Progress
) -> Iterator[Sequence[ModelSummary]]:
    """Every model refitted to each response that the first gives rise to, where all converge."""
    source, generator = models[0], np.random.default_rng(request.seed)
    assert isinstance(source.state, LinearState)
    size, prepared = min(max(BATCH_ROWS // source.design.n_rows, 1), LARGEST_BATCH), [own.prepared() for own in models]
    for done in range(0, request.replicates, size):
        count = min(size, request.replicates - done)
        responses = [simulated(source.state, source.design, generator)[source.order] for _ in range(count)]
        for refits in zip(*(_refitted(own, responses) for own in prepared), strict=True):
            if len(converged := [summary for summary in refits if summary]) == len(models):
                yield converged
        progress((done + count) / request.replicates)


def _interval(quantity: _Quantity, estimate: float | None, values: Floats, level: float) -> BootstrapInterval:
    """A correlation is undefined in a replicate where a variance is zero, and is taken over the others."""
    values, fields = values[np.isfinite(values)], quantity._asdict() | {"estimate": estimate}
    if len(values) > 1:
        lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], method="weibull")
        with np.errstate(over="ignore"):
            fields |= {"std_error": defined(values.std(ddof=1)), "lower": lower, "upper": upper}
    return BootstrapInterval.model_validate(fields)


def _intervals(fitted: Fitted, request: BootstrapRequest, progress: Progress) -> tuple[list[BootstrapInterval], int]:
    encoding, replicates = fitted.state.encoding, _replicates(on_common_footing([fitted]), request, progress)
    estimates = _quantities(fitted.state.summary, encoding)
    rows = [list(_quantities(summary, encoding).values()) for (summary,) in replicates]
    columns = np.array(rows, dtype=float).reshape(len(rows), len(estimates)).T
    pairs = zip(estimates.items(), columns, strict=True)
    return [_interval(quantity, estimate, values, request.level) for (quantity, estimate), values in pairs], len(rows)


def _fitted_to_same_rows(fitted: Fitted, spec: Spec) -> Fitted:
    table, design = fitted.rows.whole.table, fitted.rows.design
    prepared = prepare(table, spec)
    if prepared.design.n_rows > design.n_rows:
        table = table.take(np.sort(design.rows))
        prepared = prepare(table, spec)
    if kind_of(prepared) != "linear":
        raise InputError("not_applicable", "`against` must be a linear Gaussian model, fitted by 'reml' or 'ml'.")
    return Fitted(fit_prepared(prepared), RowsInMemory(table, prepared))


def _test(
    fitted: Fitted, against: Spec, request: BootstrapRequest, progress: Progress
) -> tuple[LikelihoodRatioTest, int]:
    """The observed statistic counts as one more replicate, so the p-value is never zero."""
    null, full = on_common_footing([_fitted_to_same_rows(fitted, against), fitted])
    null, full = replace(null, name="The model in `against`"), replace(full, name="This model")
    observed = likelihood_ratio_test(null, full)
    if observed.statistic is None or null.n_parameters > full.n_parameters:
        problem = observed.message if observed.statistic is None else "The model in `against` is the larger one."
        raise InputError("not_nested", f"{problem} The test needs `against` to be a special case of this model.")
    statistics = [
        max(deviance_change(small.log_likelihood, large.log_likelihood + full.coding), 0)
        for small, large in _replicates([null, full], request, progress)
        if small.log_likelihood is not None and large.log_likelihood is not None
    ]
    if not statistics:
        raise InputError("not_converged", "No replicate converged, so there is no test. Compare simpler models.")
    exceeding = sum(statistic >= observed.statistic for statistic in statistics)
    message = f"{exceeding} of {len(statistics)} datasets simulated from `against` gave a statistic at least as large."
    p_value = (exceeding + 1) / (len(statistics) + 1)
    update = {"p_value": p_value, "method": "parametric_bootstrap", "message": message}
    return observed.model_copy(update=update), len(statistics)


def _warnings(request: BootstrapRequest, used: int) -> Iterator[Notice]:
    if used < request.replicates:
        message = f"{request.replicates - used} refits did not converge and were left out, which can bias the result."
        yield Notice(code="replicates_failed", message=message)
    if request.against is None and (used + 1) * (1 - request.level) / 2 < FEWEST_IN_TAIL:
        yield Notice(code="few_replicates", message=f"{used} replicates are too few for steady limits. Ask for more.")


def bootstrap(fitted: Fitted, request: BootstrapRequest, progress: Progress) -> Bootstrap:
    """The same seed gives the same result, and more replicates extend the same sequence."""
    summary, intervals, test = fitted.state.summary, list[BootstrapInterval](), None
    if fitted.state.kind != "linear" or summary.n_observations is None:
        problem = "The bootstrap needs a linear, uncensored Gaussian model fitted to data by 'reml' or 'ml'"
        raise InputError("not_applicable", f"{problem}. Use the intervals in the model document.")
    if not summary.converged:
        raise InputError("not_converged", "The fit did not converge, so there is no model to simulate from.")
    if request.against is None:
        intervals, used = _intervals(fitted, request, progress)
    else:
        test, used = _test(fitted, request.against, request, progress)
    return Bootstrap(
        replicates=request.replicates,
        failed=request.replicates - used,
        seed=request.seed,
        level=request.level,
        intervals=intervals,
        test=test,
        warnings=list(_warnings(request, used)),
    )
