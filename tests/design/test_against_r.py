"""Model matrices against those of R, stored by tests/reference/model_matrices.R."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from longmix.design.build import grid_matrix
from longmix.design.encoding import Encoding
from longmix.design.learn import prepare
from longmix.errors import InputError
from longmix.schemas.spec import Spec
from longmix.tables.table import Table

R = json.loads((Path(__file__).parents[1] / "reference" / "model_matrices.json").read_text())
TABLE = Table.from_rows(R["data"])
# The reference holds 13 significant digits.
CLOSE = {"rtol": 1e-11, "atol": 1e-12}


def prepared(case):
    return prepare(TABLE, Spec(formula=f"y ~ {case['right']}"))


def as_r_spells(names):
    return [re.sub(r"[][]", "", name) for name in names]


@pytest.mark.parametrize("case", R["fixed"], ids=lambda case: case["right"])
def test_fixed_matrix_in_the_fit_and_in_new_rows(case):
    fit = prepared(case)
    assert as_r_spells(fit.encoding.fixed_names) == case["names"]
    np.testing.assert_allclose(fit.design.fixed, case["values"], **CLOSE)
    stored = Encoding.model_validate_json(fit.encoding.model_dump_json())
    np.testing.assert_allclose(grid_matrix(stored, Table.from_rows(case["new"]))[0], case["predicted"], **CLOSE)


@pytest.mark.parametrize("case", R["random"], ids=lambda case: case["right"])
def test_random_effects_and_their_blocks(case):
    encoding = prepared(case).encoding
    names = as_r_spells(encoding.random_names)
    assert [[names[i] for i in block] for block in encoding.random_blocks] == case["blocks"]


def test_term_order_and_contrasts_of_randomly_drawn_formulas():
    refused = []
    for case in R["algebra"]:
        try:
            assert as_r_spells(prepared(case).encoding.fixed_names) == case["names"], case["right"]
        except InputError as error:
            refused.append(error.detail)
    # Crossing with nothing, as in (x - x) * t, makes R lose t without a word.
    assert all("needs a column on each side" in detail for detail in refused)
    assert len(refused) < len(R["algebra"]) / 5
