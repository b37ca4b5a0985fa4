"""Turnover: the drug changes how fast the marker is made or lost (an indirect response).

The change x = g − 1 obeys a linear equation, x' = kout (forcing − loss × x). Over a step, then,

    x_closing = exp(−∫ kout loss) x_opening + ∫ kout forcing(s) exp(−∫_s kout loss) ds,

and the integrals are Gauss-Legendre sums. Steps shorten towards low exposures, where the curve bends, and towards the
end of each piece, which is all that a fast system remembers. So their number grows only as the logarithm of kout and
of the range of exposures. The error in g is below 1e-6.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import ClassVar

import numpy as np
from numpy.polynomial import legendre

from longmix.arrays import Floats
from longmix.curves.delays import Change, Lagging
from longmix.curves.shapes import Resolution, Shape, Values
from longmix.curves.timeline import Pieces, previous
from longmix.design.record import Design

N_POINTS = 5
# The last step of a piece spans at most this many time constants.
LONGEST_DECAY = 2.0
# A step of 2^-40 of a piece is below the resolution of any time that was recorded.
MOST_HALVINGS = 40
# A negative loss makes g grow without limit. Beyond exp of this it is cut short, so that it cannot overflow.
LARGEST_GROWTH = 100.0
# Steps are solved in runs that stay in the processor's cache.
RUN_CELLS = 8_192
GRIDS_KEPT = 3


def _gauss_rule() -> tuple[Floats, Floats, Floats]:
    """Points and weights on [0, 1], and the matrix that integrates from each point to 1."""
    points, weights = legendre.leggauss(N_POINTS)
    lagrange = np.linalg.inv(legendre.legvander(points, N_POINTS - 1))
    onward = -legendre.legval(points, legendre.legint(lagrange, lbnd=1)).T
    return (points + 1) / 2, weights / 2, onward / 2


POINTS, WEIGHTS, ONWARD = _gauss_rule()


def _steps(pieces: Pieces, resolution: Resolution | None, fastest: float) -> Pieces:
    if resolution is not None:
        spans = np.log((pieces.closing + resolution.shift) / (pieces.opening + resolution.shift))
        counts = np.maximum(np.ceil(abs(spans) / resolution.step), 1).astype(np.intp)
        piece, rank = pieces.split(counts)
        spans = np.where(counts > 1, spans, 1)[piece]
        pieces = pieces.cut(counts, piece, np.expm1(spans * (rank / counts[piece])) / np.expm1(spans))
    halvings = np.ceil(np.log2(np.maximum(fastest * pieces.length / LONGEST_DECAY, 1)))
    counts = 1 + np.minimum(halvings, MOST_HALVINGS).astype(np.intp)
    piece, rank = pieces.split(counts)
    return pieces.cut(counts, piece, np.where(rank < counts[piece], 1 - 0.5**rank, 1))


def _rounded_down(value: float) -> float:
    """To a power of 2, so that nearby parameters share their steps."""
    return float(2 ** np.floor(np.log2(value)))


class Turnover(Lagging):
    rate = "kout"
    relative = True
    on_loss: ClassVar[bool]
    """If so, forcing = −E and loss = 1 + E. If not, forcing = E and loss = 1."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self._steps = lru_cache(GRIDS_KEPT)(partial(_steps, self.pieces))
        self._extremes = np.array([self.exposures.min(), self.exposures.max()])
        self._follow_up = np.bincount(self.pieces.owner, self.pieces.length).max()

    def _steps_for(self, shape: Shape, values: Values) -> Pieces:
        rates = np.exp(values["kout"])
        if self.on_loss:
            rates = rates * np.maximum(*(abs(1 + shape.effect(end, values).value) for end in self._extremes))
        resolution = shape.resolution(values, self._extremes[1]) if self._extremes.any() else None
        if resolution is not None:
            resolution = Resolution(_rounded_down(resolution.shift), _rounded_down(resolution.step))
        return self._steps(resolution, 2 * _rounded_down(max(rates.max(), np.exp(values["kout"].max()))))

    def _transitions(self, shape: Shape, values: Values, wanted: Sequence[str], steps: Pieces, run: slice) -> Floats:
        """(2, 1 + wanted, ..., steps): the exponent of the decay and the source, each followed by its derivatives."""
        owner = steps.owner[run]
        own = {name: value[..., None, owner if value.shape[-1] > 1 else [0]] for name, value in values.items()}
        exposure = np.outer(1 - POINTS, steps.opening[run]) + np.outer(POINTS, steps.closing[run])
        effect, z = shape.effect(exposure, own), np.exp(own["kout"]) * steps.length[run]
        if self.on_loss:
            loss = np.maximum(z + z * effect.value, -LARGEST_GROWTH * steps.length[run] / (self._follow_up or 1))
        else:
            loss = z * np.ones((N_POINTS, 1))
        onward = ONWARD @ loss
        kernel = (-z if self.on_loss else z) * np.exp(-onward)
        inflow = kernel * effect.value
        exponents, sources = [WEIGHTS @ loss], [WEIGHTS @ inflow]
        for name in wanted:
            if name == "kout":
                exponent, source = exponents[0], sources[0] - WEIGHTS @ (inflow * onward)
            else:
                slope = effect.slopes[name]()
                exponent, source = np.zeros(1), WEIGHTS @ (kernel * slope)
                if self.on_loss:
                    exponent, source = WEIGHTS @ (z * slope), source - WEIGHTS @ (inflow * (ONWARD @ (z * slope)))
            exponents.append(exponent)
            sources.append(source)
        return np.array(np.broadcast_arrays(*exponents, *sources)).reshape(2, -1, *sources[0].shape)

    def change(self, shape: Shape, values: Values, wanted: Sequence[str]) -> Change:
        steps = self._steps_for(shape, values)
        size = max(1, RUN_CELLS // np.broadcast(*(value[..., 0] for value in values.values())).size)
        runs = [slice(first, first + size) for first in range(0, len(steps.owner), size)]
        exponents, sources = np.concatenate([self._transitions(shape, values, wanted, steps, run) for run in runs], -1)
        decay = np.exp(-exponents[0])
        state = steps.accumulate(decay, sources[0])
        carried = decay * previous(state)
        slopes = [
            steps.accumulate(decay, source - exponent * carried)[..., steps.rows]
            for exponent, source in zip(exponents[1:], sources[1:], strict=True)
        ]
        return Change(state[..., steps.rows], slopes)


class TurnoverProduction(Turnover):
    on_loss = False
    equation = "B × g, where g' = kout × (1 + E(C) − g) and g = 1 at the participant's first row"


class TurnoverLoss(Turnover):
    on_loss = True
    equation = "B × g, where g' = kout × (1 − (1 + E(C)) × g) and g = 1 at the participant's first row"

    @staticmethod
    def steady(effect: Floats) -> tuple[Floats, Floats]:
        """With no loss left, the marker rises for ever."""
        inverse = 1 / np.where(effect > -1, 1 + effect, np.nan)
        return -effect * inverse, -(inverse**2)
