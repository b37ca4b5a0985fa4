import pytest

from benchmarks.alternatives_coverage import METHODS, coverage


@pytest.mark.parametrize("method", METHODS)
def test_default_intervals_cover_with_fifteen_subjects(method):
    """With 200 replicates, 95% has a standard error of 1.5%."""
    share, refused = coverage(method, "cr2", 15, 200)
    assert 0.905 < share < 0.995
    assert refused < 5
