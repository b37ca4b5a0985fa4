"""Whether one model is a special case of another, judged from their columns and covariance structures.

Each check returns the number of the larger model's parameters that the smaller one holds at the edge of their range,
or None if it cannot show that the models are nested.
"""

from dataclasses import dataclass

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.refits.footing import Candidate, mean_within, same_response
from longmix.refits.spans import SAME_SHARE, determines, rank, same_partition, spans
from longmix.residuals.covariance import VARIANCES
from longmix.schemas.spec import FITTED, CorrelationName, ExposureResponseSpec

# The structures that hold each one as a special case, over the same visits.
GENERALISATIONS: dict[CorrelationName, tuple[CorrelationName, ...]] = {
    "compound_symmetry": ("toeplitz", "unstructured"),
    "car1": ("ar1", "toeplitz", "antedependence", "unstructured"),
    "ar1": ("toeplitz", "antedependence", "unstructured"),
    "toeplitz": ("unstructured",),
    "antedependence": ("unstructured",),
}
# The structures that stay in their family when a constant is added to every covariance.
HOLD_AN_INTERCEPT = ("compound_symmetry", "toeplitz")


@dataclass(frozen=True)
class _Block:
    """Correlated random effects."""

    levels: Integers
    columns: Floats


def _blocks(model: Candidate) -> list[_Block]:
    design, encoding, order = model.design, model.state.encoding, model.order
    sets = [(design.owner, design.random, encoding.random_blocks)]
    sets += [(own.codes, own.random, group.blocks) for own, group in zip(design.groups, encoding.groups, strict=True)]
    return [_Block(codes[order], z[order][:, list(block)]) for codes, z, blocks in sets for block in blocks]


def _subjects(model: Candidate) -> Integers:
    return np.asarray(model.design.owner[model.order])


def _visits(model: Candidate) -> Integers:
    assert model.design.visit is not None
    return np.asarray(model.design.visit[model.order])


def _correlation(model: Candidate) -> CorrelationName:
    return model.state.encoding.spec.residual.correlation


def _held_by_residuals(block: _Block, small: Candidate, large: Candidate) -> bool:
    """Whether the larger model's R can take the place of these random effects."""
    if not same_partition(block.levels, _subjects(large)):
        return False
    variance = small.state.encoding.spec.residual.variance
    if _correlation(large) == "unstructured" and (variance is None or variance.of != FITTED):
        return determines(_visits(large), np.column_stack([block.columns, _log_sd_columns(small)]))
    return _correlation(large) in HOLD_AN_INTERCEPT and variance is None and not np.ptp(block.columns, axis=0).any()


def _random_effects(small: Candidate, large: Candidate) -> int | None:
    left, added = _blocks(small), 0
    for block in _blocks(large):
        inside = [same_partition(own.levels, block.levels) and spans(block.columns, own.columns) for own in left]
        held = [own.columns for own, is_inside in zip(left, inside, strict=True) if is_inside]
        added += block.columns.shape[1] - (rank(np.column_stack(held)) if held else 0)
        left = [own for own, is_inside in zip(left, inside, strict=True) if not is_inside]
    return added if all(_held_by_residuals(block, small, large) for block in left) else None


def _same_axis(small: Candidate, large: Candidate) -> bool:
    """Whether the times or visits of the larger model determine the smaller one's correlations as its family needs."""
    subjects, outer = _subjects(large), _correlation(large)
    inner_axis, outer_axis = (
        np.asarray(own.design.time)[own.order] if _correlation(own) == "car1" else _visits(own)
        for own in (small, large)
    )
    if _correlation(small) == "unstructured":
        return same_partition(inner_axis, outer_axis)
    order = np.lexsort((outer_axis, subjects))
    follows = np.diff(subjects[order]) == 0
    inner_gaps, outer_gaps = (np.diff(axis[order])[follows].astype(float) for axis in (inner_axis, outer_axis))
    if outer in ("antedependence", "unstructured"):
        # Each visit must lie at one point of the smaller model's axis, give or take a shift for each subject.
        steps = np.arange(outer_axis.max())
        crossed = (outer_axis[order][:-1][follows, None] <= steps) & (steps < outer_axis[order][1:][follows, None])
        in_order = outer == "unstructured" or len(np.unique(np.sign(inner_gaps))) == 1
        return in_order and spans(crossed.astype(float), inner_gaps[:, None])
    return bool(np.allclose(inner_gaps / outer_gaps, inner_gaps[0] / outer_gaps[0], rtol=SAME_SHARE, atol=0))


def _correlations(small: Candidate, large: Candidate) -> int | None:
    inner, outer = _correlation(small), _correlation(large)
    if inner == "independent":
        # In continuous time a correlation cannot be negative.
        return int(outer == "car1")
    related = outer in (inner, *GENERALISATIONS.get(inner, ())) and same_partition(_subjects(small), _subjects(large))
    return 0 if related and (inner == "compound_symmetry" or _same_axis(small, large)) else None


def _log_sd_columns(model: Candidate) -> Floats:
    """Columns that span the logarithms of the residual standard deviations that the model allows."""
    variance, columns = model.state.encoding.spec.residual.variance, [np.ones(model.design.n_rows)]
    if _correlation(model) == "unstructured":
        columns.append(_visits(model)[:, None] == np.unique(_visits(model))[1:])
    if variance is not None and variance.of != FITTED:
        values = np.asarray(model.design.variance_covariate)[model.order]
        function = VARIANCES[variance.form].learn(variance.of, values, model.state.encoding.variance_levels or ())
        columns.append(function.covariates(values).T)
    return np.column_stack(columns)


def _variances(small: Candidate, large: Candidate) -> int | None:
    inner, outer = (own.state.encoding.spec.residual.variance for own in (small, large))
    if inner is not None and inner.of == FITTED and inner != outer:
        return None
    return 0 if spans(_log_sd_columns(large), _log_sd_columns(small)) else None


def _families(small: Candidate, large: Candidate) -> int | None:
    inner, outer = (own.state.encoding.spec.family for own in (small, large))
    return 0 if inner == outer else 1 if (inner, outer) == ("poisson", "negative_binomial") else None


def _as_sigmoid(curve: ExposureResponseSpec) -> ExposureResponseSpec:
    update = {"curve": "sigmoid_emax", "hold": curve.hold | {"hill": 1.0}}
    return curve.model_copy(update=update) if curve.curve == "emax" else curve


def _exposures(model: Candidate) -> Floats:
    samples = model.design.exposure_samples
    return np.array([samples.time, samples.value]) if samples else np.asarray(model.design.exposure)[model.order]


def _curves(small: Candidate, large: Candidate) -> int | None:
    """Without a drug effect, `ec50`, `hill` and a delay have no meaning, and the statistic is not chi-square."""
    inner, outer = (own.state.encoding.spec.exposure_response for own in (small, large))
    if outer is None:
        return 0 if inner is None else None
    if inner is None:
        is_linear = outer.curve in ("linear", "log_linear") and outer.delay == "none" and not outer.hold
        return len(outer.random) if is_linear else None
    inner, outer = _as_sigmoid(inner), _as_sigmoid(outer)
    same = (inner.curve, inner.delay) == (outer.curve, outer.delay) and np.array_equal(
        _exposures(small), _exposures(large)
    )
    no_effect = 0 in (inner.hold.get("emax"), inner.hold.get("slope"))
    freed = outer.hold.items() <= inner.hold.items() and set(inner.random) <= set(outer.random)
    return len(outer.random) - len(inner.random) if same and freed and not no_effect else None


@dataclass(frozen=True)
class Nesting:
    obstacle: str | None
    """What keeps the smaller model from being a regular special case of the larger; None if nothing does."""
    on_boundary: int = 0


def nesting(small: Candidate, large: Candidate) -> Nesting:
    if not same_response(small, large):
        return Nesting("responses")
    if not mean_within(small, large):
        return Nesting("fixed effects")
    checks = {
        "families": _families,
        "exposure-response curves": _curves,
        "random effects": _random_effects,
        "residual correlations": _correlations,
        "residual variances": _variances,
    }
    on_boundary = 0
    for part, check in checks.items():
        if (count := check(small, large)) is None:
            return Nesting(part)
        on_boundary += count
    return Nesting(None, on_boundary)
