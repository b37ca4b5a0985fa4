"""The search for the ends of a profile interval, on deviances whose ends are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from longmix.curves.profile import Profile

SPACE = SimpleNamespace(
    own=slice(0, 1),
    lowest=np.array([-20.0]),
    highest=np.array([20.0]),
    curve=SimpleNamespace(positive=np.array([True])),
    following=lambda near, position, place: near,
)


def limits(deviance, error):
    """`deviance` takes the held value, and the one from which its refit starts."""
    calls = []

    def refit(position, value, near):
        calls.append(value)
        assert len(calls) < 500
        return deviance(value, near[0]), np.array([value])

    return Profile(SPACE, np.zeros(1), np.array([error]), 1.0, refit).limits(0, 2.0)


@pytest.mark.parametrize("error", [0, 1e-300, 1, np.inf, np.nan])
def test_the_search_ends_whatever_the_rough_error(error):
    assert limits(lambda value, _: value**2, error) == pytest.approx((-2, 2), rel=0.01)


def test_a_refit_that_lost_its_valley_is_no_limit():
    assert limits(lambda value, start: 1 if abs(value - start) < 0.9 else 9, 1) == (-np.inf, np.inf)


def test_a_true_jump_is_a_limit():
    assert limits(lambda value, _: 1 if abs(value) < 3.3 else 9, 1) == pytest.approx((-3.3, 3.3), rel=0.01)
