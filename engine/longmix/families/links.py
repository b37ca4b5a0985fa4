"""Links between the mean μ and the linear predictor η."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from longmix.arrays import Floats


@dataclass(frozen=True)
class Link:
    name: Literal["identity", "log", "logit"]
    forward: Callable[[Floats], Floats]
    """η from μ."""
    inverse: Callable[[Floats], Floats]
    """μ from η. It increases."""
    slope: Callable[[Floats], Floats]
    """dμ/dη, from η."""


IDENTITY = Link("identity", np.asarray, np.asarray, np.ones_like)
LOG = Link("log", np.log, np.exp, np.exp)
LOGIT = Link("logit", logit, expit, lambda predictor: expit(predictor) * expit(-predictor))
