"""The variance components of a curve that was fitted by quadrature, as the model document reports them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from longmix.arrays import Floats
from longmix.curves.curve import BASELINE
from longmix.curves.integrated import IntegratedOptimum
from longmix.design.encoding import Encoding
from longmix.estimation.estimate import ZERO_SCALE
from longmix.fitted.summarise import Verdict, boundary_message, random_effects
from longmix.intervals import wald_limits
from longmix.linear.components import FLAT_VARIANCE, constant_icc, describe, residual_document
from longmix.schemas.base import Interval, defined
from longmix.schemas.summary import Description, RandomEffects, Residual


@dataclass(frozen=True)
class Components:
    encoding: Encoding
    best: IntegratedOptimum
    factor: Floats
    """(q, q) L of the additive effects. This and `spreads` are exactly zero on the boundary."""
    spreads: Floats
    boundaries: list[str]

    @staticmethod
    def of(encoding: Encoding, best: IntegratedOptimum) -> "Components":
        mapping, maximum, group = best.mapping, best.maximum, str(encoding.spec.subject)
        # Newton's method closes on the boundary cubically, so the step not taken shows whether it is going there.
        following = np.zeros(len(best.point))
        following[~mapping.held] = maximum.at.parameters + maximum.optimum.step
        floor = ZERO_SCALE * maximum.optimum.converged
        triangle, boundaries = mapping.triangle(best.point), []
        for block in mapping.pattern.blocks:
            own = np.ix_(block, block)
            rank = np.count_nonzero(np.linalg.svdvals(mapping.triangle(following)[own]) >= floor)
            if rank < len(block):
                vectors, scales, _ = np.linalg.svd(triangle[own])
                triangle[own] = vectors * scales * (np.arange(len(block)) < rank)
                boundaries.append(boundary_message(group, [encoding.random_names[at] for at in block], int(rank)))
        varies = abs(following[mapping.spreads]) >= floor
        boundaries += [
            boundary_message(group, [name], 0) for name in np.array(mapping.space.curve.spec.random)[~varies]
        ]
        factor = mapping.to_factor @ triangle
        # The signs of its columns are arbitrary, and would make seeded draws depend on the order of the rows.
        factor *= np.where(factor.max(axis=0, initial=0) < -factor.min(axis=0, initial=0), -1, 1)
        return Components(encoding, best, factor, abs(best.point[mapping.spreads]) * varies, boundaries)

    @property
    def names(self) -> list[str]:
        return [*self.encoding.random_names, *self.best.mapping.space.curve.spec.random]

    @property
    def df_method(self) -> str:
        return "subjects_minus_effects" if self.names else "residual"

    def verdict(self, settled: bool) -> Verdict:
        best, boundaries, residual = self.best, list(self.boundaries), self.best.parameters.residual
        if message := residual.correlation.boundary(residual.theta):
            boundaries.append(message)
        elif not boundaries and best.on_flat_axis[best.mapping.space.own.stop :].any():
            boundaries.append(FLAT_VARIANCE)
        converged = (
            settled and best.maximum.optimum.converged and not best.on_flat_axis[: best.mapping.space.own.start].any()
        )
        return Verdict(converged, best.maximum.convergence, boundaries)

    def _covariance(self) -> tuple[Floats, Floats]:
        """Of all the effects, and its deviations."""
        best, mapping, q = self.best, self.best.mapping, len(self.factor)
        covariance = np.diag(np.append(np.zeros(q), self.spreads**2))
        covariance[:q, :q] = self.factor @ self.factor.T
        half, own = np.zeros((len(best.deviations), *covariance.shape)), np.arange(q, len(covariance))
        half[:, :q, :q] = mapping.to_factor @ mapping.triangle(best.deviations) @ best.parameters.factor.T
        half[:, own, own] = best.deviations[:, mapping.spreads] * best.point[mapping.spreads]
        varies = covariance.diagonal() > 0
        return covariance, (half + half.mT) * np.outer(varies, varies)

    def effect_documents(self) -> list[RandomEffects]:
        if not self.names:
            return []
        spec, n_subjects = self.encoding.spec, len(self.best.maximum.points)
        return [random_effects(str(spec.subject), self.names, n_subjects, *self._covariance(), spec.level)]

    def residual_document(self) -> Residual:
        best, own = self.best, slice(self.best.mapping.entries.stop, None)
        deviations = np.where(best.on_flat_axis, np.nan, best.deviations)[:, own]
        return residual_document(
            best.parameters.residual, deviations[:, 1:], 2 * deviations[:, 0], self.encoding.spec.level
        )

    def icc(self) -> Interval | None:
        """With a Wald interval for its logit. A random curve parameter makes it vary with the exposure."""
        share = None if len(self.spreads) else constant_icc(self.encoding, self.factor, self.best.parameters.residual)
        if not share:
            return None if share is None else Interval(estimate=0.0, lower=0.0)
        covariance, changes = self._covariance()
        deviations = changes[:, 0, 0] / covariance[0, 0] - 2 * self.best.deviations[:, self.best.mapping.entries.stop]
        limits = wald_limits(np.log(share / (1 - share)), deviations, self.encoding.spec.level, expit)
        error = share * (1 - share) * np.linalg.norm(deviations)
        return Interval(estimate=share, std_error=error, lower=defined(limits.lower), upper=defined(limits.upper))

    def description(self, intervals: str) -> Description:
        best, curve, density = self.best, self.best.mapping.space.curve, self.best.maximum.density
        integration = f" with {best.maximum.words}" if density.n_effects else ""
        df = "the number of subjects less that of their effects" if self.names else "the residual ones"
        method = (
            f"Fitted by maximum likelihood (ML){integration}. Standard errors come from the Hessian of all "
            f"parameters, and the df are {df}.{intervals}"
        )
        words = describe(self.encoding, best.parameters.residual, method)
        effects = [words.participant_effects] if self.encoding.random_names or not curve.spec.random else []
        for name in curve.spec.random:
            how = "a normal effect added to" if name == curve.amplitude else "a log-normal factor on"
            target = "the baseline B" if name == BASELINE else name
            effects.append(f"Each {self.encoding.spec.subject} has {how} {target}, independent of any other effect.")
        rows = words.residual_covariance
        if (sides := density.design.censoring) is not None:
            rows += (
                f" {(sides < 0).sum()} values are known only to lie below a limit, and {(sides > 0).sum()} above one."
            )
        return Description(
            mean=curve.words(self.encoding),
            participant_effects=" ".join(effects),
            residual_covariance=rows,
            method=method,
        )
