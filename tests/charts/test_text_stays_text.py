"""Names and cells that mean something to Vega, HTML or XML."""

import json
from functools import cache
from xml.etree import ElementTree

import vl_convert

import longmix
from longmix.charts.catalogue import KINDS, applicable
from longmix.charts.render import to_png, to_svg
from tests.charts.studies import study

# Each holds "odd", by which it is found again.
TIME, RESPONSE, ARM, VISIT = 'odd.t[0]\\"', "<script>odd</script>", "odd' + datum.x", "{{ odd }} &amp;"
ARMS = {"control": "__proto__", "treated": 'odd\\"+1+"<b>'}


@cache
def odd_model():
    frame = study().assign(
        id="<img src=odd>\x01" + study().id, arm=study().arm.map(ARMS), visit="odd\\'" + study().visit
    )
    frame = frame.rename(columns={"years": TIME, "marker": RESPONSE, "arm": ARM, "visit": VISIT})
    formula = f"`{RESPONSE}` ~ `{VISIT}` + `{ARM}` + (`{TIME}` | id)"
    return longmix.fit(frame, formula=formula, time=TIME, visit=VISIT)


def code_in(node):
    """Every expression and field name of a compiled chart."""
    if isinstance(node, dict):
        for key, value in node.items():
            if key in ("signal", "expr", "test", "field", "fields", "groupby") or (
                isinstance(value, str) and key == "update"
            ):
                yield json.dumps(value)
            else:
                yield from (key, *code_in(value))
    elif isinstance(node, list):
        for value in node:
            yield from code_in(value)


def test_no_chart_compiles_users_text_into_code():
    charts = dict(applicable(odd_model().fitted, KINDS))
    assert len(charts) == len(KINDS) - 2
    for name, chart in charts.items():
        assert [code for code in code_in(vl_convert.vegalite_to_vega(chart)) if "odd" in code] == [], name


def test_pictures_show_the_text_as_it_is():
    def texts(name):
        return set(ElementTree.fromstring(to_svg(odd_model().plot(name))).itertext())

    assert {RESPONSE, ARM, VISIT, *ARMS.values(), "odd\\'Month 3"} <= texts("marginal_means")
    assert {TIME, "Subject <img src=odd> S001"} <= texts("subject")
    assert to_png(odd_model().plot("subject")).startswith(b"\x89PNG")
