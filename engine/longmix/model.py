"""The library's face: fit, declare, save and load a model, and ask it questions.

Each question takes its request either whole or as keyword arguments, where a DataFrame may stand for a list of rows.
The less common ones are imported when asked, to keep start-up short.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from longmix.arguments import Data, as_request, as_spec, as_table
from longmix.design.learn import prepare
from longmix.fitted.record import Fitted
from longmix.fitted.rows import RowsInMemory, RowsInPages
from longmix.fitted.state import Progress
from longmix.kinds import fit_prepared, ignore_progress, read_state
from longmix.printing import summary_text
from longmix.questions.asked import RequestReader
from longmix.questions.covariance import covariance
from longmix.questions.evidence import EvidenceFinder
from longmix.questions.predictions import predict, predict_json
from longmix.questions.random_effects import random_effects
from longmix.schemas.declaration import Declaration, DeclaredParameters
from longmix.schemas.prediction import Covariance, CovarianceRequest, PredictionRequest, Predictions, RandomEffectsPage
from longmix.schemas.spec import Spec
from longmix.schemas.summary import ModelSummary

if TYPE_CHECKING:
    from longmix.schemas.diagnostics import Diagnostics, ResidualsPage
    from longmix.schemas.inference import (
        Anova,
        Bootstrap,
        BootstrapRequest,
        Contrasts,
        ContrastsRequest,
        MarginalMeans,
        MarginalMeansRequest,
        MarginalSlopes,
        MarginalSlopesRequest,
    )
    from longmix.schemas.plots import PlotRequest


class SavedModel(NamedTuple):
    state: bytes
    """Versioned JSON."""
    pages: list[bytes]
    """The fitted rows, as Arrow."""


class Model:
    """A fitted or declared model. It never changes."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted

    @cached_property
    def _requests(self) -> RequestReader:
        return RequestReader(EvidenceFinder(self.fitted))

    def __str__(self) -> str:
        return summary_text(self.summary())

    __repr__ = __str__

    def summary(self) -> ModelSummary:
        return self.fitted.state.summary

    def save(self) -> SavedModel:
        pages = self.fitted.rows.pages()
        return SavedModel(
            self.fitted.state.model_copy(update={"n_pages": len(pages)}).model_dump_json().encode(), pages
        )

    @staticmethod
    def load(state: bytes, read_page: Callable[[int], bytes]) -> "Model":
        """`read_page` is called only for the pages that a question needs."""
        stored = read_state(state)
        return Model(Fitted(stored, RowsInPages(stored.encoding, stored.n_pages, read_page)))

    def predict(self, request: PredictionRequest | None = None, /, **fields: Any) -> Predictions:
        return predict(self._requests, as_request(PredictionRequest, request, fields))

    def predict_json(self, request: PredictionRequest | None = None, /, **fields: Any) -> bytes:
        """What `predict(...).model_dump_json()` gives, without the time that it takes to build the objects."""
        return predict_json(self._requests, as_request(PredictionRequest, request, fields))

    def covariance(self, request: CovarianceRequest | None = None, /, **fields: Any) -> Covariance:
        return covariance(self.fitted, as_request(CovarianceRequest, request, fields))

    def random_effects(self, limit: int | None = None, offset: int = 0, group: str | None = None) -> RandomEffectsPage:
        return random_effects(self.fitted, limit, offset, group)

    def anova(self) -> "Anova":
        from longmix.questions.anova import anova

        return anova(self.fitted)

    def contrasts(self, request: "ContrastsRequest | None" = None, /, **fields: Any) -> "Contrasts":
        from longmix.questions.contrasts import contrasts
        from longmix.schemas.inference import ContrastsRequest

        return contrasts(self.fitted, as_request(ContrastsRequest, request, fields))

    def marginal_means(self, request: "MarginalMeansRequest | None" = None, /, **fields: Any) -> "MarginalMeans":
        from longmix.questions.marginal_means import marginal_means
        from longmix.schemas.inference import MarginalMeansRequest

        return marginal_means(self.fitted, as_request(MarginalMeansRequest, request, fields))

    def marginal_slopes(self, request: "MarginalSlopesRequest | None" = None, /, **fields: Any) -> "MarginalSlopes":
        from longmix.questions.marginal_slopes import marginal_slopes
        from longmix.schemas.inference import MarginalSlopesRequest

        return marginal_slopes(self.fitted, as_request(MarginalSlopesRequest, request, fields))

    def bootstrap(
        self, request: "BootstrapRequest | None" = None, /, *, progress: Progress = ignore_progress, **fields: Any
    ) -> "Bootstrap":
        from longmix.refits.bootstrap import bootstrap
        from longmix.schemas.inference import BootstrapRequest

        return bootstrap(self.fitted, as_request(BootstrapRequest, request, fields), progress)

    def residuals(self, limit: int | None = None, offset: int = 0) -> "ResidualsPage":
        from longmix.diagnostics.residuals import residuals

        return residuals(self.fitted, limit, offset)

    def diagnostics(self) -> "Diagnostics":
        from longmix.diagnostics.run import diagnose

        return diagnose(self.fitted)

    def plot(self, name: str, request: "PlotRequest | None" = None, /, **fields: Any) -> dict[str, Any]:
        """A Vega-Lite chart. `longmix.charts.render` turns it into SVG or PNG."""
        from longmix.charts.catalogue import plot
        from longmix.schemas.plots import PlotRequest

        return plot(self.fitted, name, as_request(PlotRequest, request, fields))

    def report(self, summary: ModelSummary | None = None, diagnostics: "Diagnostics | None" = None) -> str:
        """One self-contained HTML page. A caller that has stored the summary or the diagnostics may pass them."""
        from longmix.report.page import report

        return report(self.fitted, summary or self.summary(), diagnostics)


def fit(
    data: Data, spec: Spec | Mapping[str, Any] | str | None = None, *, progress: Progress | None = None, **fields: Any
) -> Model:
    """Fit a DataFrame, a list of rows or the file at a path. Give the spec whole, as a formula or as keywords."""
    spec, table = as_spec(spec, fields), as_table(data)
    prepared = prepare(table, spec)
    return Model(Fitted(fit_prepared(prepared, progress or ignore_progress), RowsInMemory(table, prepared)))


def declare(spec: Spec | Mapping[str, Any], parameters: DeclaredParameters | Mapping[str, Any]) -> Model:
    """A model from known parameters, with no data."""
    from longmix.linear.declare import declare

    state = declare(as_request(Declaration, None, {"spec": spec, "parameters": parameters}))
    return Model(Fitted(state, RowsInPages(state.encoding, 0, [].__getitem__)))
