"""Which rows belong to which biomarker."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from longmix.arrays import Integers
from longmix.design.filters import apply_where
from longmix.design.learn import check_columns
from longmix.errors import InputError, suggestion
from longmix.schemas.spec import Spec
from longmix.tables.table import Table, natural_order, row_name

MAX_BIOMARKERS = 50_000
# Large enough that the cost of each NumPy call is shared, small enough that a batch's arrays stay near the cache.
BATCH_ROWS = 150_000
BATCH_BIOMARKERS = 250


def check_panel(names: Iterable[str], by: str, spec: Spec) -> None:
    """Refuse what is wrong whatever the cells hold."""
    names = list(names)
    roles = check_columns(names, spec)
    if by not in names:
        raise InputError("unknown_column", f"`by` names '{by}', which is not a column. {suggestion(by, names)}")
    if by in roles.measured_columns or by == roles.spec.subject:
        raise InputError("invalid_spec", f"`by` gives each level of '{by}' its own model, so the model cannot use it.")


def split(table: Table, by: str, spec: Spec) -> dict[str, Integers]:
    """Each biomarker's positions in the table among the rows that pass `where`, in natural order."""
    check_panel(table.names, by, spec)
    kept, positions = apply_where(table, spec.where)
    codes, names = kept.column(by).identifiers()
    if not kept.n_rows:
        raise InputError("no_rows", "The table has no rows.")
    if codes.min() < 0:
        row = row_name(kept.row_numbers[codes.argmin()])
        raise InputError("missing_value", f"'{by}' is empty in {row}. Fill it in, or list the biomarkers in `where`.")
    if len(names) > MAX_BIOMARKERS:
        raise InputError("too_many_biomarkers", f"'{by}' has {len(names)} levels, and the limit is {MAX_BIOMARKERS}.")
    order = np.argsort(codes.astype(np.uint16), kind="stable")
    parts = np.split(order if positions is None else positions[order], np.bincount(codes).cumsum()[:-1])
    rows = dict(zip(names, parts, strict=True))
    return {name: rows[name] for name in natural_order(list(rows))}


def batches(rows: Mapping[str, Integers]) -> Iterator[list[str]]:
    """Runs of biomarkers to fit together."""
    batch: list[str] = []
    size = 0
    for name, own in rows.items():
        if batch and (size + len(own) > BATCH_ROWS or len(batch) == BATCH_BIOMARKERS):
            yield batch
            batch, size = [], 0
        batch.append(name)
        size += len(own)
    if batch:
        yield batch
