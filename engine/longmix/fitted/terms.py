"""Values that a user gives by the name of a term."""

from collections.abc import Sequence

import numpy as np

from longmix.arrays import Floats
from longmix.errors import InputError, listing, suggestion


def named_values(given: dict[str, float], names: Sequence[str], field: str) -> Floats:
    """The values in the order of `names`, which they must match exactly."""
    for name in given:
        if name not in names:
            raise InputError("unknown_term", f"{field} names '{name}', which is not a term. {suggestion(name, names)}")
    if missing := [name for name in names if name not in given]:
        raise InputError("missing_term", f"{field} needs a value for {listing(missing)}.")
    return np.array([given[name] for name in names], dtype=float)
