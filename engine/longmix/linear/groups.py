"""The fitted effects of further grouping columns, such as site and plate.

A level from the fit acts like a fixed effect with a known error. A new level is one more random effect of the
subject whose rows name it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from longmix.arrays import Floats, Mask
from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.errors import InputError
from longmix.estimation.estimate import Estimate
from longmix.records import Record, StoredArray

NOT_GIVEN = -1
MAX_NEW_LEVELS = 50


class GroupEffects(Record):
    """There are c effects, in the order of `likelihood.group_terms.Grouping`."""

    factors: tuple[StoredArray, ...]
    """For each group, L with D = L L'."""
    n_levels: tuple[int, ...]
    estimate: StoredArray
    """(c,)."""
    root: StoredArray
    """(c, c) a root of the conditional covariance, given β."""
    gain: StoredArray
    """(c, p) the derivative of `estimate` in β."""

    @staticmethod
    def of(fit: Estimate) -> "GroupEffects":
        problem, basis, point = fit.problem, fit.problem.basis, fit.optimum.point
        groups = problem.effect_sets[:-1]
        point = replace(point, scales=fit.scales[None])
        terms = problem.group_terms(problem.subject_terms(point), point)
        to_user = terms.grouping.expand(problem.to_random)
        explained = to_user @ terms.integral.remainder[: terms.width]
        solution = fit.optimum.deviance.root[0, :, -1]
        gain = np.zeros((terms.width, len(basis.to_fixed)))
        gain[:, basis.kept] = explained[:, :-1] @ np.linalg.inv(basis.to_fixed[basis.kept])
        return GroupEffects(
            factors=[fit.random_factor[own.rows, own.rows] for own in groups],
            n_levels=[own.n_levels for own in groups],
            estimate=-basis.scale * explained @ solution / solution[-1],
            root=np.sqrt(fit.residual.variance) * (to_user @ terms.integral.root),
            gain=gain,
        )

    def by_group(self, values: Floats) -> Iterator[Floats]:
        """(c, ...) values as (levels, effects, ...) for each group."""
        start = 0
        for count, factor in zip(self.n_levels, self.factors, strict=True):
            yield values[start : start + count * len(factor)].reshape(count, len(factor), *values.shape[1:])
            start += count * len(factor)

    def at_rows(self, design: Design, values: Floats) -> Floats:
        """U × values, over the levels from the fit."""
        total = np.zeros((design.n_rows, *values.shape[1:]))
        for group, own in zip(design.groups, self.by_group(values), strict=True):
            fitted = (group.codes >= 0) & (group.codes < len(own))
            total += np.einsum("ne,ne...->n...", group.random * fitted[:, None], own[np.where(fitted, group.codes, 0)])
        return total

    def _among(self, design: Design, measured: Design | None) -> Iterator[tuple[int, Mask]]:
        """For each new level that the measured rows name: its group, and the rows of `design` that lie in it."""
        groups = measured.groups if measured else ()
        if sum(len(group.new_levels) for group in groups) > MAX_NEW_LEVELS:
            raise InputError(
                "too_many_levels", f"`history` may name {MAX_NEW_LEVELS} new groups. Ask in parts, or refit."
            )
        for at, known in enumerate(groups):
            own = design.groups[at]
            codes = {label: code for code, label in enumerate(own.new_levels, start=self.n_levels[at])}
            for label in known.new_levels:
                yield at, own.codes == codes.get(label)

    def loadings(self, design: Design, measured: Design | None) -> Floats:
        """(effects, n) Z L for the new levels that the measured rows name."""
        parts = (self.factors[at].T @ design.groups[at].random.T * rows for at, rows in self._among(design, measured))
        return np.concatenate([np.zeros((0, design.n_rows)), *parts])

    def variances(self, design: Design) -> Floats:
        """(groups, n) z'D z."""
        pairs = zip(design.groups, self.factors, strict=True)
        return np.array([((group.random @ factor) ** 2).sum(axis=1) for group, factor in pairs])

    def prior_variances(self, encoding: Encoding, design: Design, measured: Design | None) -> tuple[Floats, Floats]:
        """(n,) variances of effects that nothing is known of: those in the subject's trajectory, and the others.

        A plate that is not named is no part of a trajectory, but a further measurement will be made on one.
        """
        codes, variances = np.array([group.codes for group in design.groups]), self.variances(design)
        unknown = (codes == NOT_GIVEN) | (codes >= np.array(self.n_levels)[:, None])
        for at, rows in self._among(design, measured):
            unknown[at] &= ~rows
        in_trajectory = (codes != NOT_GIVEN) | np.array([[group.holds_subjects] for group in encoding.groups])
        return (variances * (unknown & in_trajectory)).sum(axis=0), (variances * ~in_trajectory).sum(axis=0)

    def covariance(self, encoding: Encoding, occasions: Design) -> Floats:
        """Their part of Z D Z' for one subject. Occasions that name no level share a site, but not a plate."""
        total = np.zeros((occasions.n_rows,) * 2)
        for group, factor, known in zip(occasions.groups, self.factors, encoding.groups, strict=True):
            same = (group.codes[:, None] == group.codes) & ((group.codes != NOT_GIVEN) | known.holds_subjects)
            total += (group.random @ factor) @ (group.random @ factor).T * (same | np.eye(len(same), dtype=bool))
        return total


def refuse_unstated_groups(encoding: Encoding, measured: Design) -> None:
    """Without its site or plate, a measurement's share of that effect would pass for the subject's own."""
    for known, group in zip(encoding.groups, measured.groups, strict=True):
        if (group.codes == NOT_GIVEN).any():
            raise InputError("missing_value", f"Each row of `history` needs its '{known.name}'. A new label will do.")
