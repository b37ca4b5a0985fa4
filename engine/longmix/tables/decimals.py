"""Measurements of up to nine digits as Arrow's 32-bit decimals, which take half the room of floats and lose nothing."""

import numpy as np
import pyarrow as pa

from longmix.arrays import Floats, Mask
from longmix.tables.bulk import as_floats

DIGITS = 9
PROBED_VALUES = 256
_SCALES = 10 ** np.arange(DIGITS + 1)


def as_decimals(floats: pa.Array) -> pa.Array | None:
    """None unless `decimal_values` would give each value back exactly, but for the sign of a zero."""
    values = as_floats(floats.fill_null(0) if floats.null_count else floats)
    if not len(values) or max(values.max(), -values.min()) >= 10**DIGITS:
        return None
    probed = values[:: 1 + len(values) // PROBED_VALUES]
    suits = np.asarray(_whole(probed, _SCALES[:, None])[1].all(axis=1))
    places = int(suits.argmax())
    if not suits[places]:
        return None
    whole, is_exact = _whole(values, _SCALES[places])
    if not is_exact.all() or max(whole.max(), -whole.min()) >= 10**DIGITS:
        return None
    digits = pa.array(whole.astype(np.int32), mask=floats.is_null().to_numpy(False) if floats.null_count else None)
    return digits.view(pa.decimal32(DIGITS, places))


def _whole(values: Floats, scale: Floats) -> tuple[Floats, Mask]:
    whole = np.rint(values * scale)
    return whole, whole / scale == values


def decimal_values(decimals: pa.Array) -> Floats:
    """Both parts of the quotient are exact floats, so it is the float nearest to the decimal."""
    values: Floats = as_floats(decimals.view(pa.int32())) / _SCALES[decimals.type.scale]
    return values


def is_short_decimal(stored_as: pa.DataType) -> bool:
    return bool(pa.types.is_decimal32(stored_as) and 0 <= stored_as.scale <= DIGITS)
