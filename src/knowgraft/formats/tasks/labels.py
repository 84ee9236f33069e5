"""Texts with a label each."""

from collections.abc import Iterator
from typing import Any

from knowgraft.formats.headers import find_column
from knowgraft.formats.item_tables import ItemTable, text_of
from knowgraft.formats.rows import Row
from knowgraft.formats.tasks.fields import item_of
from knowgraft.knowledge.items import Item


def read_classification(given: Any, labelled: bool = True) -> Iterator[Item]:
    table = ItemTable(given, name="the data")
    columns = {"label": table.labels() if labelled else None, "split": find_column(table.header, "split")}
    for rows in table:
        for index, fields in enumerate(rows.fields):
            cells = {role: rows.grid.columns[column][index] for role, column in columns.items() if column is not None}
            row = Row(rows.place(index), cells)
            yield item_of(row, text=text_of(fields), labels=(row.need("label"),) if labelled else ())
