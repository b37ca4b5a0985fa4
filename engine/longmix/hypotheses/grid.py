"""The reference grid behind marginal means: which values each column takes, and X averaged over the other factors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

import numpy as np

from longmix.arrays import Floats, Integers
from longmix.design.build import grid_matrix
from longmix.design.encoding import Encoding
from longmix.design.matrix import refuse_too_many_cells
from longmix.design.measured import read_measured
from longmix.errors import InputError, suggestion
from longmix.fitted.record import Fitted
from longmix.formula.syntax import Expression, Name, input_name, inputs_of
from longmix.hypotheses.combinations import LARGEST_WEIGHT
from longmix.schemas.inference import MAX_CELLS, GridRequest
from longmix.schemas.spec import Value
from longmix.tables.table import Column, Table, cell_text

MAX_GRID_ROWS = 500_000

Values: TypeAlias = Sequence[str] | Sequence[float]


def _column(name: str, values: Sequence[Value]) -> Column:
    return Table.from_rows([{name: value} for value in values]).column(name)


def _input_names(*nodes: Expression) -> list[str]:
    return list(dict.fromkeys(map(input_name, inputs_of(*nodes))))


def _every_combination(sizes: Sequence[int]) -> Integers:
    """(len(sizes), combinations) codes, the first varying fastest."""
    if (count := math.prod(sizes)) > MAX_GRID_ROWS:
        problem = f"The reference grid would have {count:,} rows, and the limit is {MAX_GRID_ROWS:,}"
        raise InputError("grid_too_large", f"{problem}. Choose fewer values with `at`.")
    return np.indices(sizes[::-1]).reshape(len(sizes), count)[::-1]


def _with_offset(encoding: Encoding, table: Table) -> Floats:
    """X, followed by the offset."""
    advice = "Give other values in `at`."
    try:
        matrix, offset = grid_matrix(encoding, table)
    except InputError as error:
        raise InputError(error.code, f"The formula cannot be evaluated on the grid. {advice} ({error})") from None
    if abs(matrix).max() > LARGEST_WEIGHT:
        raise InputError("out_of_range", f"A term is larger than {LARGEST_WEIGHT:g} on the grid. {advice}")
    return np.column_stack([matrix, np.zeros(table.n_rows) if offset is None else offset])


@dataclass(frozen=True)
class ReferenceGrid:
    """A *cell* is one value of each column in `shown`, the first varying fastest."""

    encoding: Encoding
    values: Mapping[str, Values]
    """For every column that is read: its levels, or numbers."""
    shown: tuple[str, ...]
    observed: Mapping[str, Integers]
    """Under proportional weights, the fitted rows' positions in `values` for each factor that is averaged over."""

    @property
    def labels(self) -> list[dict[str, str]]:
        texts = [[cell_text(value) for value in self.values[name]] for name in reversed(self.shown)]
        return [dict(zip(self.shown, reversed(cell), strict=True)) for cell in product(*texts)]

    def averaged(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in self.values if name in names and name not in self.shown and self._size(name) > 1)

    def _size(self, name: str) -> int:
        return len(self.values[name])

    def rows(self, averaged: Sequence[str]) -> tuple[Table, Floats]:
        """Every cell at each combination of the `averaged` columns, and the weights of those combinations."""
        names = (*self.shown, *averaged)
        codes = dict(zip(names, _every_combination([self._size(name) for name in names]), strict=True))
        n_rows = math.prod(map(self._size, names))
        refuse_too_many_cells(n_rows, len(self.encoding.fixed_names))
        first = np.zeros(n_rows, dtype=np.intp)
        table = Table(self.values, n_rows, lambda name: _column(name, self.values[name]).take(codes.get(name, first)))
        counts = np.ones([self._size(name) for name in averaged])
        if counted := [name for name in averaged if name in self.observed]:
            shape = [self._size(name) if name in counted else 1 for name in averaged]
            index = np.ravel_multi_index([self.observed.get(name, 0) for name in averaged], shape)
            counts *= np.bincount(index, minlength=math.prod(shape)).reshape(shape)
        return table, counts.ravel(order="F") / counts.sum()

    def means(self) -> tuple[Floats, Floats]:
        """Each cell's average row of X, and its average offset.

        A term is averaged over its own factors alone, so the work does not multiply with the number of factors.
        """
        encoding, fixed = self.encoding, self.encoding.formula.fixed
        nodes, offset_at = {node.text: node for node in fixed.variables}, len(encoding.fixed_names)
        columns: dict[tuple[str, ...], list[int]] = {(): [0] * encoding.has_intercept}
        columns.setdefault(self.averaged(_input_names(*fixed.offsets)), []).append(offset_at)
        for term in encoding.terms:
            averaged = self.averaged(_input_names(*(nodes[variable] for variable in term.variables)))
            columns.setdefault(averaged, []).extend(term.positions)
        means = np.empty((math.prod(map(self._size, self.shown)), offset_at + 1))
        for averaged, positions in columns.items():
            table, weights = self.rows(averaged)
            matrix = _with_offset(encoding, table)
            means[:, positions] = np.tensordot(weights, matrix[:, positions].reshape(len(weights), len(means), -1), 1)
        return means[:, :-1], means[:, -1]


def grid_name(encoding: Encoding, name: str, field: str, known: Sequence[str]) -> str:
    """A column may also be named as the formula spells it, as in factor(dose)."""
    if name in known:
        return name
    for node in encoding.formula.variables:
        inputs = _input_names(node)
        if node.text == name and (isinstance(node, Name) or name in encoding.levels) and len(inputs) == 1:
            name = inputs[0]
    if name not in known and name == encoding.roles.exposure:
        problem = f"`{field}` names the exposure '{name}', but marginal means and slopes are of the drug-free baseline"
        raise InputError("not_applicable", f"{problem}. For the mean at an exposure, ask for predictions.")
    if name not in known:
        problem = f"`{field}` names '{name}', which the fixed effects do not use"
        raise InputError("unknown_column", f"{problem}. {suggestion(name, known)}")
    return name


def _given(name: str, given: Sequence[Value], levels: Sequence[str] | None) -> Values:
    column = _column(name, given)
    if levels is None:
        if column.missing().any() or column.kind in ("text", "date"):
            raise InputError("invalid_request", f"`at` needs numbers for '{name}', or for dates the time elapsed.")
        return list(dict.fromkeys(column.numbers().tolist()))
    codes = column.codes_in(levels)
    if (codes < 0).any():
        text = cell_text(given[int(codes.argmin())])
        raise InputError("unknown_level", f"`at` gives '{text}', not a level of '{name}'. {suggestion(text, levels)}")
    return [levels[code] for code in dict.fromkeys(codes.tolist())]


def _fitted_values(fitted: Fitted, name: str, levels: Sequence[str] | None) -> Floats:
    """A grid column in the fitted rows: numbers, or positions among `levels`."""
    encoding = fitted.state.encoding
    measured = read_measured(encoding, fitted.rows.whole.table, subjects_by_row=encoding.spec.subject is None)
    nodes = {input_name(node): node for node in inputs_of(*encoding.formula.variables)}
    node = nodes.get(name, Name(name, 0, name))
    used = measured.evaluator.used
    return measured.evaluator.read(node, levels)[slice(None) if used is None else used]


def _typical_numbers(fitted: Fitted, name: str, shown: bool) -> Values:
    covariate = fitted.state.encoding.covariates[name]
    if covariate.mean is None:
        raise InputError("needs_data", f"A declared model does not know the mean of '{name}'. Give a value in `at`.")
    # An arm coded 0 and 1 is compared at those values, and scheduled visits at theirs.
    distinct = np.unique(_fitted_values(fitted, name, None)) if shown else ()
    is_listed = len(distinct) == 2 or (shown and name == fitted.state.encoding.spec.visit)
    return [float(value) for value in distinct] if is_listed else [covariate.mean]


def reference_grid(
    fitted: Fitted, request: GridRequest, factor: str | None, further: Mapping[str, Sequence[str] | None]
) -> ReferenceGrid:
    """`further` names columns to include besides those of X, with their levels unless the encoding describes them."""
    encoding = fitted.state.encoding
    shown = [grid_name(encoding, factor, "factor", encoding.grid_inputs)] if factor is not None else []
    shown += [grid_name(encoding, name, "by", encoding.grid_inputs) for name in request.by]
    if len(set(shown)) < len(shown):
        raise InputError("invalid_request", "A column may appear only once in `factor` and `by`.")
    known = list(dict.fromkeys([*encoding.grid_inputs, *further]))
    at = {grid_name(encoding, name, "at", known): given for name, given in request.at.items()}
    values: dict[str, Values] = {}
    for name in known:
        levels = None if name in encoding.grid_inputs else further[name]
        levels = levels or encoding.covariates[name].levels
        if name in at:
            values[name] = _given(name, given if isinstance(given := at[name], list) else [given], levels)
        else:
            values[name] = levels or _typical_numbers(fitted, name, name in shown)
    if factor is not None and len(values[shown[0]]) == 1 and shown[0] not in at:
        raise InputError("invalid_request", f"'{factor}' is a number. List the values to compare in `at`.")
    if (count := math.prod(len(values[name]) for name in shown)) > MAX_CELLS:
        problem = f"`factor` and `by` make {count:,} cells, and the limit is {MAX_CELLS:,}"
        raise InputError("grid_too_large", f"{problem}. Choose fewer levels with `at`.")
    observed = _observed(fitted, values, shown) if request.weights == "proportional" else {}
    return ReferenceGrid(encoding, values, tuple(shown), observed)


def _observed(fitted: Fitted, values: Mapping[str, Values], shown: Sequence[str]) -> dict[str, Integers]:
    """Only rows whose levels all lie in the grid count."""
    codes = {}
    for name, own in values.items():
        if name not in shown and isinstance(own[0], str):
            codes[name] = _fitted_values(fitted, name, [str(level) for level in own])
    in_grid = np.all([own >= 0 for own in codes.values()], axis=0)
    if not in_grid.any():
        raise InputError("no_rows", "No fitted row has the levels in `at`, so use `weights` 'equal'.")
    return {name: own[in_grid] for name, own in codes.items()}
