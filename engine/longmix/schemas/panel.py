"""The results of a panel."""

from typing import Annotated, Literal

from pydantic import Field

from longmix.schemas.base import Notice, Reply, Request
from longmix.schemas.summary import FixedEffect


class PanelEffect(FixedEffect):
    p_adjusted: float | None = None
    """Benjamini-Hochberg, for this term, over the biomarkers that succeeded. Null where it is another comparison."""


class BiomarkerError(Reply):
    code: str
    detail: str
    status: int = 422


class BiomarkerResult(Reply):
    by: str
    status: Literal["succeeded", "failed"]
    model_id: str | None = None
    error: BiomarkerError | None = None
    n_observations: int | None = None
    converged: bool | None = None
    singular: bool | None = None
    reference_levels: dict[str, str] = {}
    warnings: list[Notice] = []
    fixed_effects: list[PanelEffect] = []


class ResultsQuery(Request):
    """Which results to list. Adjusted p-values are those of the whole panel, whatever is listed."""

    term: str | None = None
    """Show this fixed effect only. Needed to sort or filter by an estimate or a p-value."""
    status: Literal["succeeded", "failed"] | None = None
    max_p_adjusted: Annotated[float, Field(ge=0, le=1)] | None = None
    sort: Literal["by", "p_value", "p_adjusted", "estimate", "statistic"] = "by"
    descending: bool = False
    limit: Annotated[int, Field(ge=0)] | None = None
    offset: Annotated[int, Field(ge=0)] = 0


class PanelResults(Reply):
    total: int
    """Results that pass the filters."""
    results: list[BiomarkerResult]
