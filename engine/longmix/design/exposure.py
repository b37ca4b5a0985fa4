"""Each subject's exposure profile, for a curve that acts through a delay."""

from typing import NamedTuple

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.design.frame import Frame
from longmix.design.ordering import Arrangement, earliest, in_order, repeats
from longmix.design.record import ExposureSamples
from longmix.errors import InputError


class Profiles(NamedTuple):
    """Samples in any order, under the subject codes of one frame."""

    codes: Integers
    time: Floats
    value: Floats
    first_time: Floats
    """By subject code."""


def refuse_negative(frame: Frame, column: str, positions: Integers) -> None:
    curve = frame.spec.exposure_response
    if curve and curve.curve != "linear" and (negative := frame.numbers(column)[positions] < 0).any():
        row = int(positions[negative].min())
        problem = f"The exposure '{column}' is {frame.numbers(column)[row]:g} in {frame.row_name(row)}"
        raise InputError("outside_domain", f"{problem}, but the '{curve.curve}' curve needs values of at least 0.")


def read_profiles(frame: Frame, column: str) -> Profiles:
    values, codes = frame.numbers(column), frame.subjects.codes
    rows = np.flatnonzero(~np.isnan(values) & ~np.isnan(frame.time) & (codes >= 0))
    refuse_negative(frame, column, rows)
    return Profiles(codes[rows], frame.time[rows], values[rows], earliest(frame.subjects, frame.time))


def with_fallback(own: Profiles, other: Profiles, own_code: Integers) -> Profiles:
    """Give each subject without samples their other profile. `own_code` translates the other's codes."""
    codes = own_code[other.codes]
    taken = (codes >= 0) & ~np.isin(codes, own.codes)
    first_time = own.first_time.copy()
    first_time[codes[taken]] = other.first_time[other.codes[taken]]
    return Profiles(
        np.concatenate([own.codes, codes[taken]]),
        np.concatenate([own.time, other.time[taken]]),
        np.concatenate([own.value, other.value[taken]]),
        first_time,
    )


def exposure_samples(frame: Frame, column: str, profiles: Profiles, rows: Arrangement) -> ExposureSamples:
    order = in_order(profiles.codes, np.isin(profiles.codes, rows.codes), profiles.time)
    codes, time, value = profiles.codes[order], profiles.time[order], profiles.value[order]
    tied = repeats(codes, time)
    if len(conflicts := tied[value[tied] != value[tied + 1]]):
        subject = frame.subject_name(int((frame.subjects.codes == codes[conflicts[0]]).argmax()))
        problem = f"{subject} has different values of '{column}' at {frame.spec.time} {time[conflicts[0]]:g}"
        raise InputError("tied_times", f"{problem}. Keep one; for a sudden change, set the times slightly apart.")
    codes, time, value = (np.delete(array, tied) for array in (codes, time, value))
    starts = np.append(codes.searchsorted(rows.codes), len(codes))
    if (unexposed := starts[1:] == starts[:-1]).any():
        raise frame.missing_value(column, int(rows.positions[rows.starts[unexposed.argmax()]]))
    return ExposureSamples(starts, time, value, profiles.first_time[rows.codes])
