"""A model with its rows: what every question is asked of."""

from dataclasses import dataclass
from typing import Any

from longmix.fitted.rows import FittedRows
from longmix.fitted.state import FittedState


@dataclass(frozen=True)
class Fitted:
    state: FittedState[Any]
    rows: FittedRows
