"""Dates written as eight digits, such as 20200131. As a number, that would jump by 70 at the end of a month."""

import numpy as np

from longmix.arrays import Floats

FIRST, LAST = 1900_01_01, 2099_12_31


def compact_date_seconds(values: Floats) -> Floats | None:
    """Seconds since 1970, with NaN for missing; or None unless every value is a day of the calendar.

    Only 4% of the whole numbers in this narrow range are such days, so measurements do not pass by chance.
    """
    if not len(values) or values[0] < FIRST or values[0] > LAST:
        return None
    known = ~np.isnan(values)
    numbers = values[known]
    if not len(numbers) or numbers.min() < FIRST or numbers.max() > LAST or (numbers % 1).any():
        return None
    digits = numbers.astype(np.int64)
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    if ((month < 1) | (month > 12) | (days.astype("datetime64[M]") != months)).any():
        return None
    seconds = np.full(len(values), np.nan)
    seconds[known] = days.astype("datetime64[s]").astype(np.int64)
    return seconds
