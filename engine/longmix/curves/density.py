"""A curve with random parameters or a censored response, as the integrator sees it.

The effects are the curve's, followed under censoring by the additive ones.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self, TypeAlias

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.curves.curve import Curve
from longmix.curves.delays import Delay
from longmix.curves.individual import Individuals, Parameters, at_rows
from longmix.curves.noise import CensoredNoise, Marginal, NormalNoise, Part, by_subject
from longmix.design.record import Design, ExposureSamples
from longmix.integration.density import AtNodes, Density, Expansion, Integrand, rows_of
from longmix.integration.differences import Differenced

Locate: TypeAlias = Callable[[Floats], tuple[Parameters, Floats]]
"""From ψ to the parameters, and their derivative in it: β, the curve's, its spreads, then as in `noise`."""
Located: TypeAlias = tuple[Parameters, Floats, Marginal | None]

ROW_FIELDS = ("rows", "response", "offset", "censoring", "time", "visit", "variance_covariate", "exposure")


def of_subjects(design: Design, subjects: Integers, rows: Integers) -> Design:
    samples = design.exposure_samples
    if samples is not None:
        counts = np.diff(samples.starts)
        own, starts = rows_of(counts, subjects), np.append(0, counts[subjects].cumsum())
        samples = ExposureSamples(starts, samples.time[own], samples.value[own], samples.first_time[subjects])
    return replace(
        design,
        subjects=(),
        starts=np.append(0, design.sizes[subjects].cumsum()),
        fixed=design.fixed.T[:, rows].T,
        random=design.random.T[:, rows].T,
        exposure_samples=samples,
        **{name: values[rows] for name in ROW_FIELDS if (values := getattr(design, name)) is not None},
    )


def _over_nodes(pull: Floats, slope: Floats) -> Floats:
    """(n,) the sum of their product, where the slope may be the same at every node."""
    return np.asarray(pull.sum(axis=0) * slope if slope.ndim == 1 else np.einsum("kn,kn->n", pull, slope))


class CurveIntegrand(Integrand):
    def __init__(self, density: "CurveDensity", located: Located) -> None:
        design, (parameters, self.jacobian, marginal) = density.design, located
        self.curve, self.design, self.spreads = density.curve, design, parameters.spreads
        self.individuals = Individuals(density.curve, design, density.system, parameters)
        self.noise = (
            NormalNoise(design, marginal, density.part)
            if marginal
            else CensoredNoise(design, parameters.factor, parameters.residual)
        )

    def nodes(self, effects: Floats) -> AtNodes:
        curve, design, d = self.curve, self.design, len(self.spreads)
        standard, spreads = effects[:d], self.spreads[:, None, None]
        mean = self.individuals.mean(spreads * standard, curve.varying)
        about, slopes = self.noise.about(mean.value, effects[d:]), dict(zip(curve.varying, mean.slopes, strict=True))
        by_effect = np.empty(standard.shape)
        for target, name in zip(by_effect, curve.spec.random, strict=True):
            target[:] = by_subject(design, about.pull * slopes[name])

        def scores(weights: Floats) -> Floats:
            pull, weighted = about.pull * at_rows(design, weights), by_effect * weights
            of_random = dict(zip(curve.spec.random, weighted.sum(axis=1), strict=True))
            of_curve = [
                of_random[name] if name in of_random else by_subject(design, _over_nodes(pull, slopes[name]))
                for name in curve.free
            ]
            of_beta = by_subject(design, design.fixed.T * _over_nodes(pull, mean.by_baseline))
            parts = [
                of_beta,
                *(own[None] for own in of_curve),
                (weighted * standard).sum(axis=1),
                about.scores(weights),
            ]
            return np.asarray(self.jacobian.T @ np.concatenate(parts))

        return AtNodes(about.value, np.concatenate([spreads * by_effect, about.slope]), scores)

    def expand(self, effects: Floats) -> Expansion:
        return Differenced(self, effects)


class _Impossible(Integrand):
    """Where R is not positive definite."""

    def nodes(self, effects: Floats) -> AtNodes:
        return AtNodes(np.full(effects.shape[1:], np.nan), effects * np.nan, lambda weights: weights[:1] * np.nan)

    def expand(self, effects: Floats) -> Expansion:
        return Differenced(self, effects)


@dataclass(frozen=True)
class CurveDensity(Density):
    curve: Curve
    design: Design
    located: Callable[[bytes], Located]
    """From the bytes of ψ. All parts of a study share it, and it remembers its last answer."""
    part: Part | None = None

    @classmethod
    def of(cls, curve: Curve, design: Design, locate: Locate) -> Self:
        @lru_cache(1)
        def located(coordinates: bytes) -> Located:
            parameters, jacobian = locate(np.frombuffer(coordinates))
            exact = design.censoring is None
            return parameters, jacobian, Marginal(design, parameters.factor, parameters.residual) if exact else None

        return cls(curve, design, located)

    @cached_property
    def system(self) -> Delay:
        return self.curve.delay(self.design)

    @property
    def n_effects(self) -> int:
        return len(self.curve.spec.random) + (0 if self.design.censoring is None else self.design.random.shape[1])

    @property
    def sizes(self) -> Integers:
        return self.design.sizes

    def take(self, subjects: Integers) -> Self:
        if len(subjects) == self.design.n_subjects:
            return self
        rows, outer = rows_of(self.sizes, subjects), self.part
        part = Part(subjects, rows) if outer is None else Part(outer.subjects[subjects], outer.rows[rows])
        return replace(self, design=of_subjects(self.design, subjects, rows), part=part)

    def integrand(self, parameters: Floats) -> CurveIntegrand:
        return CurveIntegrand(self, self.located(parameters.tobytes()))

    def at(self, parameters: Floats) -> Integrand:
        try:
            return self.integrand(parameters)
        except np.linalg.LinAlgError:
            return _Impossible()
