"""Fixed effects with their covariance and degrees of freedom, and tests of linear combinations of them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import Field
from scipy.special import stdtr, stdtrit

from longmix.arrays import Floats, Mask
from longmix.estimation.leverage import ClusterDf, QuarticDf
from longmix.records import Record, StoredArray
from longmix.schemas.base import defined_list

# A combination is estimable if its product with the null space of X is this small beside the terms of that product.
ESTIMABLE_SHARE = 1e-7
TINY = float(np.finfo(float).tiny)
# Few combinations meet all the sensitivities in one product, and many meet one at a time to bound the memory.
BATCH_CELLS = 2**16


class Satterthwaite(Record):
    """df = 2 v² / Var(v), for the model-based variance v of a combination. Arrays are as in `Estimate`."""

    rule: Literal["satterthwaite"] = "satterthwaite"
    root: StoredArray
    sensitivities: StoredArray
    kenward_roger: bool = False
    """Whether joint tests are Kenward and Roger's. For one combination, their df are Satterthwaite's."""

    def of(self, weights: Floats) -> Floats:
        loadings = weights.dot(self.root)
        # The df do not depend on the scale, whose fourth power may overflow.
        loadings /= np.maximum(np.sqrt(np.vecdot(loadings, loadings)), TINY)[:, None]
        spread, step = np.zeros(len(weights)), max(BATCH_CELLS // max(loadings.size, 1), 1)
        for at in range(0, len(self.sensitivities), step):
            changes = np.vecdot(loadings @ self.sensitivities[at : at + step], loadings).T
            spread += np.vecdot(changes, changes)
        return np.divide(2, spread, out=spread + np.inf, where=spread > TINY)


class ConstantDf(Record):
    """The same df for every combination; infinite for the normal distribution."""

    rule: Literal["constant"] = "constant"
    value: float = np.inf

    def of(self, weights: Floats) -> Floats:
        return np.full(len(weights), self.value)


DfRule: TypeAlias = Satterthwaite | ConstantDf | ClusterDf | QuarticDf


@dataclass(frozen=True)
class Estimates:
    """Estimates whose errors, over their standard errors, have t distributions."""

    estimate: Floats
    std_error: Floats
    df: Floats

    def quantile(self, level: float) -> Floats:
        """The number of standard errors from an estimate to the ends of its interval."""
        return np.asarray(stdtrit(self.df, 0.5 + level / 2))

    def half_width(self, level: float) -> Floats:
        return np.asarray(self.quantile(level) * self.std_error)

    def tests(self, level: float) -> list[dict[str, Any]]:
        """The fields of a `TestedEstimate` for each."""
        half_width = self.half_width(level)
        statistic = self.estimate / np.where(self.std_error > 0, self.std_error, np.nan)
        columns = {
            "estimate": self.estimate,
            "std_error": self.std_error,
            "df": self.df,
            "statistic": statistic,
            "p_value": 2 * stdtr(self.df, -abs(statistic)),
            "lower": self.estimate - half_width,
            "upper": self.estimate + half_width,
        }
        return [dict(zip(columns, row, strict=True)) for row in defined_list(np.array(list(columns.values())).T)]


class Coefficients(Record):
    """There are p coefficients, r of them not aliased. Aliased ones are zero, with zero rows in `root`."""

    names: tuple[str, ...]
    estimate: StoredArray
    root: StoredArray
    """(p, r) F, with F F' the reported covariance. A root loses half as many digits when a column is far from 0."""
    null_space: StoredArray
    """(p, p − r) combinations of the columns of X that are zero in every fitted row."""
    aliased: tuple[int, ...] = ()
    df: Annotated[DfRule, Field(discriminator="rule")] = ConstantDf()

    @property
    def kept(self) -> list[int]:
        return [position for position in range(len(self.names)) if position not in self.aliased]

    def estimable(self, weights: Floats) -> Mask:
        """Which of the (c, p) combinations have the same value whichever aliased column is dropped."""
        if not self.aliased:
            return np.ones(len(weights), dtype=bool)
        rounding = ESTIMABLE_SHARE * abs(weights) @ abs(self.null_space)
        return np.asarray((abs(weights @ self.null_space) <= rounding).all(axis=1))

    def combine(self, weights: Floats) -> Estimates:
        loadings = weights.dot(self.root)
        return Estimates(weights.dot(self.estimate), np.sqrt(np.vecdot(loadings, loadings)), self.df.of(weights))
