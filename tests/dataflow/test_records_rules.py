"""`pmux rule`."""

import json
from pathlib import Path

import pytest
from harness import PMUX, complaint, execute, pmux, write

pytestmark = pytest.mark.usefixtures("folder")
SALES = '{"items":["a","b"],"shop":{"city":"oslo"},"paid":0.10}\n{"items":["a"],"shop":{"city":"OSLO"},"paid":0.20}\n'


def rules(text, path="rules.py"):
    write({path: "from pmux.dataflow import Keyset, Rule\n" + text, "data/sales.jsonl": SALES})
    return path


def test_generators_transforms_keysets_and_filters():
    write({"lib/cities.py": "def tidy(name):\n    return name.title()\n"})
    path = rules(
        """
import cities
def each_item(record):
    print("noise")
    for item in record["items"]:
        record["item"] = item
        yield record
RULES = [Rule("sales", sources="../data/*.jsonl", preprocess=each_item, transforms={"shop.city": cities.tidy}, keysets={
    "cities": Keyset("shop.city", "paid", count=False, column_names={"shop.city": "city"}),
    "items": Keyset("item", keep=lambda row: row["count"] > 1),
})]
""",
        "lib/rules.py",
    )
    done = execute(PMUX, "rule", path)
    assert (done.stdout, done.stderr) == (b"city,paid\nOslo,0.40\n\nitem,count\na,2\n", b"noise\n" * 2)
    assert json.loads(pmux("rule", path, "--json").splitlines()[1]) == {"keyset": "items", "item": "a", "count": 2}
    for _ in range(2):
        pmux("rule", path, "--output-dir=data/out", "data")
        assert Path("data/out/items.csv").read_text() == "item,count\na,2\n"


def test_choosing_rules_and_processing_results():
    path = rules(
        """
one = Rule("one", Keyset("items.0"))
two = Rule("two", Keyset("items.0", "paid"), result_processor=lambda name, rows: print(name, *rows))
"""
    )
    processed = b"two {'items.0': 'a', 'count': 2, 'paid': Decimal('0.30')}\n"
    assert pmux("rule", path, "--name=two", "data") == processed
    assert pmux("rule", path, "data") == b"items.0,count\na,2\n" + processed
    assert "the file has one, two" in complaint(2, "rule", path, "--name=three", "data")
    assert "has no sources" in complaint(2, "rule", path)
    assert "only one rule" in complaint(2, "rule", path, "-")


def test_a_transform_reaches_a_field_by_any_spelling():
    path = rules('r = Rule("r", Keyset("paid"), transforms={"Paid": round})')
    assert pmux("rule", path, "data") == b"paid,count\n0,2\n"


def test_a_column_is_expected_of_every_table_but_an_added_field_is_not():
    write({"a": "k,n\na,1\n", "b": "k,m\nb,2\n"})
    flagging = 'preprocess=lambda row: [{**row, "flag": 1} if row["k"] == "a" else row]'
    path = rules(f'one = Rule("one", Keyset("k", "n"), {flagging})\ntwo = Rule("two", Keyset("flag"), {flagging})')
    assert "b: it has no column 'n'" in complaint(1, "rule", path, "--name=one", "a", "b")
    assert pmux("rule", path, "--name=two", "a", "b") == b"flag,count\n,1\n1,1\n"
    path = rules('r = Rule("r", Keyset("paid"), transforms={"paid": str})')
    assert "b: it has no column 'paid'" in complaint(1, "rule", path, "data", "b")


def test_an_exception_shows_the_users_code_and_the_input_line():
    path = rules(
        'def second(items):\n    return items[1]\nr = Rule("r", Keyset("items"), transforms={"items": second})'
    )
    text = complaint(1, "rule", path, "data")
    assert "data/sales.jsonl" in text and "line 2: IndexError" in text
    assert 'File "rules.py", line 3, in second\n    return items[1]' in text and "hosted" not in text
    assert execute(PMUX, "rule", path, "--keep-going", "data", status=3).stdout == b"items,count\nb,1\n"


@pytest.mark.parametrize(
    ("status", "text", "message"),
    [
        (2, "r = (", "SyntaxError"),
        (2, "r = 1", "no variable that holds a Rule"),
        (2, 'r = Rule("r", Keyset([]))', "at least one key part"),
        (2, 'r = Rule("r", {"../x": Keyset("a")})', "cannot name a rule or a keyset"),
        (2, 'r = Rule("r", Keyset("a"), format="xml")', "json, csv or tsv"),
        (1, 'r = Rule("r", Keyset("paid"), preprocess=lambda record: record)', "must yield its records"),
        (1, 'r = Rule("r", Keyset("paid"), preprocess=lambda record: [{"b": 1}])', "no record has the field 'paid'"),
        (1, 'r = Rule("r", Keyset("paid"), transforms={"payd": abs})', "no record has the field 'payd'"),
        (1, 'r = Rule("r", Keyset("paid", keep=lambda row: row["x"]))', "the filter of r failed: KeyError"),
        (1, 'import os\nr = Rule("r", Keyset("paid"), preprocess=lambda _: os._exit(0))', "ended with status 0"),
    ],
)
def test_mistakes(status, text, message):
    assert message in complaint(status, "rule", rules(text), "data")
