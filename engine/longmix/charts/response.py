"""The response's axis, and predictions in its units."""

from collections.abc import Sequence

import numpy as np

from longmix.arrays import Floats
from longmix.charts.columns import Columns
from longmix.charts.study import Study
from longmix.charts.vega import Axis
from longmix.design.response import response_transformation
from longmix.fitted.state import Band
from longmix.linear.back_transform import invertible_transformation
from longmix.questions.predictions import BANDS, predict
from longmix.schemas.base import Interval, Row
from longmix.schemas.plots import PlotRequest
from longmix.schemas.prediction import PredictionRequest, Scale


class ResponseScale:
    """The response as the formula writes it or, under `scale=response`, as it was measured.

    Measurements have no place on the scale of a link, so a link is undone either way.
    """

    def __init__(self, study: Study, request: PlotRequest) -> None:
        self._study, self._request = study, request
        self._undone = invertible_transformation(study.encoding) if request.scale == "response" else None
        self.asked: Scale = "model" if study.spec.family == "gaussian" else "response"
        """The scale on which to ask the model."""
        self.is_carried_back = self.asked == "response" or bool(self._undone and not self._undone.is_linear)

    def axis(self, columns: Columns) -> Axis:
        return Axis(columns.title(self._undone.column) if self._undone else columns.response_title)

    def of_written(self, values: Floats) -> Floats:
        return self._undone.inverse(values) if self._undone else values

    def band(self, intervals: Sequence[Interval | None]) -> Band:
        """Of the model's answers on the `asked` scale; NaN where it gave none."""
        rows = [(own.estimate, own.lower, own.upper) if own else (None,) * 3 for own in intervals]
        values = np.array(rows, dtype=float).reshape(-1, 3).T
        if self.asked == "response" and (transformation := response_transformation(self._study.encoding)):
            values = transformation.forward(values)
        estimate, *ends = self.of_written(values)
        return Band(estimate, np.full(len(rows), np.nan), np.minimum(*ends), np.maximum(*ends))

    def predict(self, rows: list[Row], history: list[Row] | None = None) -> dict[str, Band]:
        request = PredictionRequest(rows=rows, history=history, level=self._request.level, scale=self.asked)
        predictions = predict(self._study.requests, request).predictions
        return {name: self.band([getattr(row, name) for row in predictions]) for name in BANDS}
