"""A small run of the calibration benchmark."""

from benchmarks.inference_calibration import rejection_rates


def test_true_null_hypotheses_are_seldom_rejected():
    rates = rejection_rates(60)
    # Nine rejections in 60 have a chance of 0.3% at the nominal level.
    for name in ("Kenward-Roger, F of arm:visit", "cr2, F of arm:visit", "Likelihood ratio, random slope"):
        assert rates[name][0] < 9 / 60
        assert rates[name][1] == 60
