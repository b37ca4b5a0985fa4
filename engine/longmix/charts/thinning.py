"""Choosing which of too many things to draw. Each function returns positions, the same ones every time."""

import numpy as np
from scipy.special import ndtr, ndtri

from longmix.arrays import Integers


def evenly(count: int, most: int) -> Integers:
    """Evenly spaced, with both ends."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def sampled(count: int, most: int) -> Integers:
    """In a random order. Among subjects, even spacing could keep in step with the arms."""
    return np.random.default_rng(0).choice(count, min(count, most), replace=False)


def keeping_tails(count: int, most: int) -> Integers:
    """Ranks that are evenly spaced on the normal scale, so that only the middle is thinned."""
    if count <= most:
        return np.arange(count)
    end = ndtri(0.5 / count)
    return np.unique(np.clip(ndtr(np.linspace(end, -end, most)) * count, 0, count - 1).astype(int))
