"""Dates such as 31/01/2020, whose order of day and month has to be worked out.

The order is the one that makes real dates of the most cells: in the column, else in the whole file. If several
orders do equally well and disagree, it is the option `date_order` or a refusal.
"""

import re
from collections.abc import Sequence

from longmix.errors import InputError
from longmix.schemas.dataset import DateOrder
from longmix.tables import grammar
from longmix.tables.cells import cells_of_texts
from longmix.tables.coded_cells import CodedCells
from longmix.tables.column import Column
from longmix.tables.conventions import NAMES_OF_IDS
from longmix.tables.faults import row_name

_LOCAL_DATE = re.compile(grammar.LOCAL_DATE_PATTERN)

Dates = dict[str, float]


def with_iso_dates(columns: Sequence[Column], order: DateOrder | None, refuse_doubt: bool) -> list[Column]:
    candidates = {column: _best_orders(column, order) for column in columns if _has_local_dates(column)}
    settled = {next(iter(orders)) for orders in candidates.values() if len(orders) == 1}
    rewritten = {}
    for column, orders in candidates.items():
        if len(settled) == 1 and settled <= orders.keys():
            orders = {name: orders[name] for name in settled}
        first, *others = orders.values()
        disputed = next((text for dates in others for text in first if dates.get(text) != first[text]), None)
        if disputed is None:
            rewritten[column] = _rewritten(column, first)
        elif refuse_doubt:
            row = row_name(int(column.matches([disputed]).argmax()))
            raise InputError(
                "ambiguous_date",
                f"Column '{column.name}' holds '{disputed}' in {row}, and nothing shows which part is the day and "
                f"which the month. Set the upload option `date_order` to {' or '.join(map(repr, orders))}, or list "
                "the column in `text_columns`.",
            )
    return [rewritten.get(column, column) for column in columns]


def _has_local_dates(column: Column) -> bool:
    is_local = column.kind == "date" and grammar.LOCAL_DATE in column.readings.present
    return is_local and not NAMES_OF_IDS.match(column.name)


def _best_orders(column: Column, order: DateOrder | None) -> dict[DateOrder, Dates]:
    matches = [match for text in column.groups[1].texts() if (match := _LOCAL_DATE.fullmatch(text))]
    if order:
        return {order: _dates(matches, order)}
    orders: dict[DateOrder, Dates] = {"dmy": _dates(matches, "dmy"), "mdy": _dates(matches, "mdy")}
    # Any 25/01/20 could have the year first. That is a rival only if it would bring the dates closer together.
    year_first = _dates(matches, "ymd")
    most = max(map(len, orders.values()))
    orders = {name: dates for name, dates in orders.items() if len(dates) == most}
    if len(year_first) > most:
        return {"ymd": year_first}
    if len(year_first) == most and all(_span(year_first) < _span(dates) for dates in orders.values()):
        orders["ymd"] = year_first
    return orders


def _span(dates: Dates) -> float:
    return max(dates.values(), default=0) - min(dates.values(), default=0)


def _dates(matches: list[re.Match[str]], order: DateOrder) -> Dates:
    day, month, year = (order.index(part) + 1 for part in "dmy")
    read = (
        (match[0], grammar.calendar_seconds(match[year], int(match[month]), int(match[day]), match))
        for match in matches
    )
    return {text: seconds for text, seconds in read if seconds is not None}


def _rewritten(column: Column, dates: Dates) -> Column:
    codes, distinct = column.groups
    texts = [grammar.date_text(dates[text]) if text in dates else text for text in distinct.texts()]
    return column.with_cells(CodedCells.of_entries(codes, cells_of_texts(texts)))
