"""Separation: a combination of the fixed effects along which the likelihood rises for ever (Albert and Anderson, 1984).

A binary value, a zero count and a censored value each grow more likely as η goes to one infinity: their *open side*.
There is separation if some direction moves such rows only towards their open sides, and leaves all other rows alone.
"""

import numpy as np
from scipy.special import expit

from longmix.arrays import Floats
from longmix.design.encoding import Encoding
from longmix.design.record import Design
from longmix.errors import InputError, listing
from longmix.estimation.working import independent_columns, triangle
from longmix.families.family import Family
from longmix.tables.faults import row_name

# In orthonormal coordinates, a row that moves by less than this along a unit direction is not moved.
UNMOVED = 1e-6
# Enough for any logistic regression but one that is separated or nearly so, which linear programming then settles.
NEWTON_STEPS = 12
# The proof below needs 1; under separation the value tends to 1, so rounding needs room.
PROOF_MARGIN = 0.9
CONSTRAINTS_PER_ROUND = 200
# A term with less than this share of the largest term's part in the direction is not worth naming.
NAMED_SHARE = 0.3


def _overlap_is_proven(margins: Floats) -> bool:
    """Whether some positive weights make the (d, n) rows sum to zero, which rules separation out (Stiemke's lemma).

    Every Newton step of a logistic regression gives weights with that sum, and the first ones are usually positive.
    """
    predictor = np.zeros(margins.shape[1])
    for _ in range(NEWTON_STEPS):
        missed = expit(-predictor)
        information = (margins * (missed * (1 - missed))) @ margins.T
        step = np.linalg.lstsq(information, margins @ missed, rcond=None)[0] @ margins
        if ((1 - missed) * step).max() < PROOF_MARGIN and np.linalg.cond(information) < 1 / UNMOVED:
            return True
        predictor += step
    return False


def _rising_direction(margins: Floats) -> Floats:
    """The direction in the unit cube that moves rows most, and none backwards. Rows enter only as they are violated."""
    # Slow to import, and few fits come here.
    from scipy.optimize import linprog

    held, total = np.zeros(margins.shape[1], dtype=bool), margins.sum(axis=1)
    while True:
        found = linprog(-total, -margins[:, held].T, np.zeros(held.sum()), bounds=(-1, 1))
        direction: Floats = found.x if found.success else np.zeros(len(total))
        moves = np.where(held, 0, direction @ margins)
        if moves.min() > -UNMOVED:
            return direction
        held[np.argsort(moves)[:CONSTRAINTS_PER_ROUND]] = True


def refuse_separation(encoding: Encoding, design: Design, family: Family) -> None:
    assert design.response is not None
    sides = family.open_side(design.response) if design.censoring is None else design.censoring
    if not sides.any() or not design.fixed.shape[1]:
        return
    kept, upper = independent_columns(triangle(design.fixed.T) / np.sqrt(design.n_rows), encoding.has_intercept)
    if not len(kept):
        return
    fixed, to_fixed, is_open = design.fixed.T[kept], np.linalg.inv(upper), sides != 0
    free = to_fixed
    if not is_open.all():
        _, held, axes = np.linalg.svd(triangle(fixed[:, ~is_open]) @ to_fixed)
        free = to_fixed @ axes[held < UNMOVED].T
    if not free.size:
        return
    margins = (free.T @ fixed * sides).compress(is_open, axis=1)
    if _overlap_is_proven(margins):
        return
    direction = _rising_direction(margins)
    moved = design.rows[is_open][direction @ margins > 10 * UNMOVED]
    if len(moved):
        parts = abs(free @ direction) * fixed.std(axis=1)
        terms = [encoding.fixed_names[at] for at in kept[parts >= NAMED_SHARE * parts.max()]]
        what = "censored" if design.censoring is not None else "predicted perfectly" if sides.max() > 0 else "zero"
        raise InputError(
            "separation",
            f"Separation: the response '{encoding.response_name}' is {what} in all {len(moved)} rows that "
            f"{listing(terms)} can single out, such as {row_name(moved.min())}, so an estimate would be infinite. "
            "Remove the term, merge its rare levels, or leave those rows out with `where`.",
        )
