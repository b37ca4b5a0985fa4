from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import longmix

STUDY = longmix.example_study(10)
FORMULA = "marker ~ years + (1 | id)"


def test_a_formula_may_stand_for_the_spec():
    assert longmix.fit(STUDY, FORMULA).summary() == longmix.fit(STUDY.to_dict("records"), formula=FORMULA).summary()


@pytest.mark.parametrize(
    ("arguments", "fields", "message"),
    [
        ((STUDY, FORMULA), {"metod": "ml"}, "there is no field 'metod'. Did you mean 'method'?"),
        (
            (STUDY, FORMULA),
            {"where": {"arm": "control"}},
            'where.arm: must be a list of values, or {"min": a, "max": b}',
        ),
        ((STUDY, FORMULA), {"time": ""}, "time: String should have at least 1 character"),
        ((FORMULA, STUDY), {}, "Give a Spec whole, as a dict, or as keyword arguments."),
    ],
)
def test_a_bad_argument_gets_one_plain_message(arguments, fields, message):
    with pytest.raises(longmix.InputError) as refusal:
        longmix.fit(*arguments, **fields)
    assert refusal.value.detail == message


def test_concurrent_fits_leave_the_callers_thread_limit_as_it_was():
    longmix.fit(STUDY, FORMULA)
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        assert len(set(pool.map(lambda _: longmix.fit(STUDY, FORMULA).summary().aic, range(20)))) == 1
        assert threadpool_info() == before
