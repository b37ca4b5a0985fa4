import pytest

from tests.design.tables_for_design import prepared, refusal, table


def fitted(labels, listed=None, timed=False, correlation="ar1"):
    """Two subjects attend the visits, whose true order is that of `labels`, in rows that run backwards."""
    times = list(range(len(labels)))[::-1] * 2
    data = table(id=sorted("ab" * len(labels)), v=[labels[t] for t in times], t=times, y=range(len(times)))
    spec = {"factors": {"v": listed}} if listed else {}
    residual = {"correlation": correlation}
    return prepared(data, "y ~ v", subject="id", visit="v", time="t" if timed else None, residual=residual, **spec)


WEEKS = ["Week 2", "Week 8", "Week 12"]
WORDS = ["Start", "Middle", "End"]


@pytest.mark.parametrize(
    "labels",
    [
        WEEKS,
        ["-7", "2", "10"],
        ["Day -14", "Day -7", "Day 1"],
        ["V-1", "V-2", "V-10"],
        ["1 month", "3 months", "12 months"],
    ],
)
def test_numbers_order_visits(labels):
    fit = fitted(labels)
    assert fit.encoding.visits == labels
    assert fit.design.visit.tolist() == [0, 1, 2] * 2


@pytest.mark.parametrize("labels", [WORDS, ["Day 3", "Week 1", "Month 2"], ["C1 D8", "C2 D1", "C2 D8"]])
def test_other_labels_need_a_time_or_a_list(labels):
    with refusal("unknown_visit_order", labels[0]):
        fitted(labels)
    assert fitted(labels, timed=True).encoding.visits == labels
    assert fitted(labels, labels).encoding.visits == labels
    assert sorted(fitted(labels, correlation="unstructured").encoding.visits) == sorted(labels)


@pytest.mark.parametrize(
    ("labels", "listed", "timed"),
    [
        (WEEKS, ["Week 12", "Week 2", "Week 8"], False),
        (WEEKS, ["Week 12"], False),
        (WORDS, ["End", "Start", "Middle"], True),
        (WORDS, ["Middle"], True),
    ],
)
def test_a_reference_level_does_not_reorder_visits(labels, listed, timed):
    encoding = fitted(labels, listed, timed).encoding
    assert encoding.visits == labels
    assert encoding.levels["v"][0] == listed[0]


@pytest.mark.parametrize(
    ("labels", "listed"),
    [(WORDS, ["End"]), (["Baseline", *WEEKS], ["Week 12", "Baseline", "Week 2", "Week 8"]), (WEEKS, WEEKS[:1] + WORDS)],
)
def test_an_ambiguous_list_is_refused(labels, listed):
    with refusal("unknown_visit_order"):
        fitted(labels, listed)


@pytest.mark.parametrize("listed", [["Week 2", "Week 12", "Week 8"], ["End", "Baseline", "Middle"]])
def test_a_surprising_list_is_followed_with_a_warning(listed):
    fit = fitted(listed, listed)
    assert fit.encoding.visits == listed
    assert [warning.code for warning in fit.warnings] == ["visit_order"]


def test_time_can_confirm_a_list_against_its_numbers():
    listed = ["Dose 3", "Dose 1", "Dose 2"]
    fit = fitted(listed, listed, timed=True)
    assert (fit.encoding.visits, fit.warnings) == (listed, [])


def test_an_unattended_visit_is_a_lag_but_no_column():
    listed = ["Week 2", "Week 4", "Week 8", "Week 12"]
    fit = fitted(WEEKS, listed)
    assert fit.design.visit.tolist() == [0, 2, 3] * 2
    assert fit.encoding.levels["v"] == WEEKS
    assert fitted(WEEKS, listed, correlation="unstructured").encoding.visits == WEEKS


@pytest.mark.parametrize(
    ("visits", "response", "code", "words"),
    [
        ("1 2 2 2", [1, 2, 3, 4], "repeated_visit", "Subject 'b' has more than one row with v '2'"),
        ("1 2 1 2", [0, 2, 0, 4], "constant_visit", "v '1'"),
        ("1 2 1 2", [1, None, 3, None], "constant_visit", "v '1'"),
    ],
)
def test_repeated_and_constant_visits_are_refused(visits, response, code, words):
    data = table(id="a a b b", v=visits, y=response)
    with refusal(code, words):
        prepared(data, "y ~ 1", subject="id", visit="v", residual={"correlation": "unstructured"})
