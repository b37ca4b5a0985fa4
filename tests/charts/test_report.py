import base64
import hashlib
from html.parser import HTMLParser

import pytest

import longmix
from tests.charts.studies import SLOPES, model, study
from tests.charts.test_text_stays_text import RESPONSE, odd_model


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def pictures(self):
        return [attributes["alt"] for tag, attributes in self.tags if tag == "img"]


def test_the_report_holds_the_model_its_rows_and_what_to_try():
    frame = study().assign(marker=study().marker + 6 * study().years ** 2)
    frame.loc[[3, 4], "age"] = None
    fitted = longmix.fit(frame, formula=SLOPES)
    summary, page = fitted.summary(), Page(fitted.report())
    assert all(sentence in page.text for _, sentence in summary.description)
    (reason,) = summary.dropped
    assert f"In the dataset {len(frame)} Dropped: {reason} 2 Used {len(frame) - 2}" in page.text
    assert all(f"{own.term} {own.estimate:.5g} {own.std_error:.5g}" in page.text for own in summary.fixed_effects)
    assert f"variance of years {summary.random_effects[0].covariance[1][1]:.5g}" in page.text
    curvature = next(check for check in fitted.diagnostics().checks if check.name == "curvature")
    assert f"Curvature Concern {curvature.message}" in page.text
    assert curvature.suggestions[0].spec.formula in page.text
    assert f"longmix {longmix.__version__}" in page.text
    assert {"Trajectories", "Variogram", "Random effects"} <= set(page.pictures())


def test_the_report_runs_nothing_fetches_nothing_and_keeps_text_as_text():
    html = odd_model().report()
    page = Page(html)
    assert RESPONSE in page.text and "<img src=odd>" in page.text
    assert not {"script", "link", "a", "iframe"} & {tag for tag, _ in page.tags}
    assert all(attributes["src"].startswith("data:image/svg+xml;") for tag, attributes in page.tags if tag == "img")
    style = html.partition("<style>")[2].partition("</style>")[0]
    (policy,) = (attributes["content"] for _, attributes in page.tags if "http-equiv" in attributes)
    assert (
        "default-src 'none'" in policy and base64.b64encode(hashlib.sha256(style.encode()).digest()).decode() in policy
    )


def test_an_unconverged_fit_says_so_first():
    summary = model("no_subjects").summary().model_copy(update={"converged": False})
    text = Page(model("no_subjects").report(summary)).text
    assert text.index("The fit did not converge") < text.index("Fixed effects")


@pytest.mark.parametrize(
    ("kind", "has", "lacks"),
    [
        ("gee", "Trajectories", "Random effects"),
        ("fixed_effects", "Variogram", "Marginal means"),
        ("binary", "Marginal means", "Exposure-response"),
        ("delayed", "Exposure-response at steady state", "Marginal means"),
    ],
)
def test_a_report_leaves_out_the_charts_that_do_not_apply(kind, has, lacks):
    page = Page(model(kind).report())
    assert has in page.pictures() and lacks not in page.pictures() and "None" not in page.text.split()


def test_a_declared_model_has_a_report_without_checks():
    page = Page(model("declared").report())
    assert "declared from known parameters" in page.text and "years 2" in page.text and not page.pictures()
