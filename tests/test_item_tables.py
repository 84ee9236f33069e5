"""Items and their labels, as users save them."""

import csv
import json

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowgraft import Concept, KnowgraftError, Taxonomy
from knowgraft.formats import streaming
from knowgraft.formats.concept_references import ConceptFinder
from knowgraft.formats.item_tables import ItemTable
from knowgraft.formats.labelled_items import read_labelled
from knowgraft.formats.spreadsheets import write_rows, xlsx_bytes

SHOP = Taxonomy.from_concepts(
    [
        Concept("01", "Tools"),
        Concept("02", "Toys"),
        Concept("011", "Saws; Blades", parents=("01",)),
        Concept("012", "Other", parents=("01",)),
        Concept("021", "Other", parents=("02",)),
        Concept("x[1]", "Kites/Drones", parents=("02",)),
    ]
)
ROWS = [
    ("sku", "Product Name", "Description", "price"),
    ("A1", "Rip saw", "cuts, with the grain", "-9.5"),
    ("A2", "Kite", "", "3"),
]
FIELDS = [("Rip saw", "cuts, with the grain"), ("Kite",)]


def fields(given, *text):
    return [own for rows in ItemTable(given, text) for own in rows.fields]


def test_every_form_of_a_table_gives_the_same_items(write, tmp_path):
    records = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
    pl.DataFrame(records).write_parquet(tmp_path / "a.parquet")
    for form in (
        write("a.csv", ROWS),
        write("a.tsv", "\r\n".join(map("\t".join, ROWS))),
        write("b.csv", "Export of March\n\n" + "\n\n".join(map(";".join, ROWS)) + "\n;;;\n", "utf-16"),
        write("c.csv", [ROWS[0], ROWS[1], ROWS[0], ROWS[2]], "utf-8-sig"),
        write("a.xlsx", xlsx_bytes(ROWS, "Items")),
        write("a.jsonl", "\n".join(json.dumps({key: value for key, value in row.items() if value}) for row in records)),
        write("a.json", json.dumps(records)),
        tmp_path / "a.parquet",
        records,
        pd.DataFrame(records),
    ):
        assert fields(form) == FIELDS, form


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", 'Manager, IT\n\nNurse, senior\n5" nail\n'),
        ("a.txt", 'text\nManager, IT\nNurse, senior\n5" nail'),
        ("a.csv", 'Job Title\nManager, IT\n"Nurse, senior"\n"5"" nail"'),
        ("a.csv", '"Manager, IT"\n"Nurse, senior"\n5" nail'),
        ("a.csv", 'All our jobs\n\ntext\nManager, IT\nNurse, senior\n5" nail'),
        ("a.json", json.dumps(["Manager, IT", "Nurse, senior", '5" nail'])),
        ("a.xlsx", xlsx_bytes([["Manager, IT"], ["Nurse, senior"], ['5" nail']], "Items")),
    ],
)
def test_one_item_a_line(write, name, content):
    assert fields(write(name, content)) == [("Manager, IT",), ("Nurse, senior",), ('5" nail',)]


def test_neither_labels_nor_earlier_answers_are_text(write):
    header = "name", "concept", "predicted name", "other concepts", "url", "category"
    path = write("a.csv", [header, ("Rip saw", "Saws", "Saws", "Toys", "https://a.example/x", "hand tools")])
    assert fields(path) == [("Rip saw", "hand tools")]
    assert fields(path, "category") == [("hand tools",)]
    assert fields([{"text": "saw", "note": "on the top shelf"}]) == [("saw",)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\n1,saw\n2,\n", "line 3: the item has no text"),
        ("Rip saw,cuts wood\nKite,flies high\n", "that row may be an item"),
        ("id,price\n1,2\n", "holds words"),
        ("text\n", "holds no items"),
        ("text\n" + "a" * 1_000_001, "line 2: the item is past the limit"),
    ],
    ids=range(5),
)
def test_bad_items_are_refused(write, content, message):
    with pytest.raises(KnowgraftError, match=message):
        fields(write("a.csv", content))


def test_an_empty_entry_of_a_list_is_refused_since_answers_go_by_position():
    with pytest.raises(KnowgraftError, match="item 2: the item has no text"):
        fields(["saw", " ", "kite"])


@given(
    st.lists(st.text('ab ,;"\n=-é', min_size=1).map(str.strip).filter(bool), min_size=1, max_size=12),
    st.sampled_from([".csv", ".tsv", ".jsonl"]),
)
def test_what_is_written_streams_back(tmp_path_factory, monkeypatch, texts, suffix):
    monkeypatch.setattr(streaming, "ROWS_AT_ONCE", 5)
    path = tmp_path_factory.mktemp("rows") / f"a{suffix}"
    write_rows(path, [("id", "text"), *((str(number), text) for number, text in enumerate(texts))], "Items")
    assert fields(path) == [(text,) for text in texts]


def test_written_text_cannot_become_a_formula_and_numbers_stay(tmp_path):
    write_rows(path := tmp_path / "a.csv", [("a", "b", "c"), ("=1+1", "-9.5", "-9+cmd")], "Items")
    assert list(csv.reader(path.read_text().splitlines()))[1] == ["'=1+1", "-9.5", "'-9+cmd"]


@pytest.mark.parametrize(
    ("cell", "ids"),
    [
        ("011", ["011"]),
        ("11", ["011"]),
        ("saws;  BLADES", ["011"]),
        ("Toys > Other", ["021"]),
        ("tools/other", ["012"]),
        ("Toys > Kites/Drones", ["x[1]"]),
        ("Other [012]", ["012"]),
        ("Kites/Drones [x[1]]", ["x[1]"]),
        ("Toys > Other | 011", ["011", "021"]),
    ],
)
def test_a_label_is_an_id_a_name_or_a_path(cell, ids):
    assert [SHOP.ids[each] for each in ConceptFinder(SHOP).several(cell, "here")] == ids


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("Hammers", "line 3: 'Hammers' is no concept"),
        ("Other", "line 3: 'Other' names 2 concepts .* '012' for Tools > Other"),
        ("Toys [011]", "line 3: 'Toys .011.' is no concept"),
        ("", "line 3: the item has no concept"),
    ],
)
def test_a_bad_label_names_its_row(write, cell, message):
    with pytest.raises(KnowgraftError, match=message):
        read_labelled(write("a.csv", [("text", "concept"), ("saw", "011"), ("thing", cell)]), SHOP)


def test_labels_may_stand_in_a_file_of_their_own(write):
    found = read_labelled(write("a.csv", "concept\nToys\n011\n"), SHOP, items=ItemTable(["kite", "saw"]))
    assert (found.fields, found.concepts) == ([("kite",), ("saw",)], [(1,), (2,)])
    with pytest.raises(KnowgraftError, match="2 concepts and no texts"):
        read_labelled(write("a.csv", "concept\nToys\n011\n"), SHOP, items=ItemTable(["kite"]))


def test_json_lines_keep_columns_of_one_title(tmp_path):
    write_rows(path := tmp_path / "a.jsonl", [("note", "note", "note 2", "", ""), "abcde"], "Items")
    assert json.loads(path.read_text()) == {"note": "a", "note 3": "b", "note 2": "c", "": "d", " 2": "e"}
