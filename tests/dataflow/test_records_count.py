"""`pmux count` on files as programs and people write them."""

import gzip
import json
import lzma
from pathlib import Path

import pytest
from harness import PMUX, complaint, execute, pmux, write

pytestmark = pytest.mark.usefixtures("folder")
CLEAN = 'who,note,paid\nAnn,"two\nlines",1200.10\n"Lee, B",,5.00\nAnn,x,0.20\n'
TOTALS = 'who,count,paid\nAnn,2,1200.30\n"Lee, B",1,5.00\n'
SAVED = {
    "no last newline": CLEAN[:-1],
    "bom, crlf and blank rows": "\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n,,\r\n",
    "carriage returns": CLEAN.replace("\n", "\r"),
    "decimal commas": "Paid ; WHO\n1.200,10;Ann\n5,00;Lee, B\n0,20;Ann\n",
    "thousands": 'who,paid\nAnn,"1,200.10"\n"Lee,\u00a0B",5.00\n Ann ,0.20\n',
    "title": "Payments, 2024\n\n" + CLEAN,
    "sep line": "sep=|\nwho|paid\nAnn|1200.10\nLee, B|5.00\nAnn|0.20\n",
    "tabs": "who\tpaid\nAnn\t1200.10\nLee, B\t5.00\nAnn\t0.20\n",
    "joined files": 'who,paid\nAnn,1200.10\nwho,paid\n"Lee, B",5.00\nAnn,0.20\n',
    "json": '{"who":"Ann","paid":1200.10}\n\n{"paid":5.00,"Who":"Lee, B"}\n{"who":"Ann","paid":"0.20"}\n',
    "joined, in another case": 'who,paid\nAnn,1200.10\nWho,PAID\n"Lee, B",5.00\nAnn,0.20\n',
    "unicode text": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


def count(*arguments, **settings):
    return pmux("count", *arguments, **settings).decode()


def test_every_way_of_saving_gives_the_clean_result():
    for name in write(SAVED):
        assert count("--key=who", "--sum=paid", name) == TOTALS, name
    assert count("--key=who", *SAVED) == f'who,count\nAnn,{2 * len(SAVED)}\n"Lee, B",{len(SAVED)}\n'


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("k;n\na;1,234\n", [], "line 2: n: 1,234 could mean 1234 or 1.234"),
        ("k,n\na,1\nb,n/a\n", [], "line 3: n: 'n/a' is not a number"),
        ("k,n\na,1\nb,2,3\n", [], "line 3: it has 3 fields"),
        ('k,n\na,1\n"b,2\nc,3\n', [], "line 3: a quote is never closed"),
        ("k,n\na,1\nb,2\nTotal,3\n\n", [], "line 4: it looks like a row of totals"),
        ("k,n\né,1\n".encode("cp1252"), [], "line 2: it is not UTF-8"),
        ("k,n\na,1\n".encode("utf-16-le"), [], "--encoding=utf-16"),
        ("k,n\na,1\n".encode("utf-16")[:-1], [], "it is not utf-16 text"),
        ("k;n\na;1\nSumme;1\n;\nStand: Mai;\n", [], "line 3: it looks like a row of totals"),
        ("k,n\na,1\nn,k\n2,3\n", [], "columns in another order"),
        ('[{"k":1}]', [], "a JSON array"),
        ('{"k":1,"n":1}\n{"k":\n', [], "line 2: its JSON is cut short"),
        ('{"k":1,"n":1e999999}\n', [], "more than 1000 digits"),
        ('{"n":1,"k":' + "[" * 100_000 + "]" * 100_000 + "}\n", [], "nested too deeply"),
        ("key,n\na,1\n", [], "it has no column 'k'; it has 'key', 'n'"),
        ('{"_k":1,"n":1}\n', [], "no record has the field 'k'; the first has '_k', 'n'"),
        ("k,n\na,1\nTotal,1\nb,2\nTotal,2\nGrand Total,3\n", [], "line 3: it looks like a row of totals"),
        ("x,k,n\n1,a,1\n,SUBTOTAL:,1\n2,b,2\n", [], "line 3: it looks like a row of totals"),
        ('n\tk\n1\t"a\n2\tb\n3\tc"\n', [], "line 2: a quote joins lines"),
        ('k|n\n"a|1\nb"|2\n', [], "line 2: a quote joins lines"),
        ("k,n\na,1\n", ["--format=json"], "line 1: it is not valid JSON"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_doubtful_file_is_refused_with_the_cause(content, options, message):
    write({"f": content})
    assert message in complaint(1, "count", "--key=k", "--sum=n", *options, "f")


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("k;n\na;1,234\n", ["--decimal=comma"], "a,1,1.234"),
        ("k,n\nTotal,3\n", ["--keep-total"], "Total,1,3"),
        ("k,n\ntotal,1\ntotal,3\n", ["--keep-total"], "total,2,4"),
        ('k\tn\n"a\t1\nb"\t2\n', ["--format=csv"], '"a\t1\nb",1,2'),
        ('k\tn\n"a\nb"\t2\n', [], '"a\nb",1,2'),
        ("k,n\né,1\ne\u0301,2\n", [], "é,2,3"),
        ("_k,K,n\nx,a,1\n", [], "a,1,1"),
        ('{"_k":"x","k":"a","n":1}\n{"_k":"y","n":2}\n', [], ",1,2\na,1,1"),
        ("k,n\né,1\n".encode("utf-16"), ["--encoding=utf-16"], "é,1,1"),
        ("a:1\na:2\n", ["--fields=k,n", "--delimiter=:"], "a,2,3"),
        ('k\tn\n"a\t1\n', ["--no-quoting"], '"""a",1,1'),
        ('{"k":1.50,"n":0.1}\n{"k":"1.50","n":0.2}\n{"n":null}\n', [], ",1,0\n1.50,2,0.3"),
        (f"k,n\na,{10**30}\na,0.01\n", [], f"a,2,{10**30}.01"),
    ],
)
def test_what_the_options_settle(content, options, rows):
    assert count("--key=k", "--sum=n", *options, "-", stdin=Path(*write({"f": content})).read_bytes()) == (
        f"k,count,n\n{rows}\n"
    )


@pytest.mark.parametrize(
    "options", [[], ["--key=k", "--key=k"], ["--key=k", "--delimiter=ab"], ["--key=k", "--encoding=rot13"]]
)
def test_wrong_usage(options):
    assert complaint(2, "count", *options, *write({"f": "k\na\n"})).startswith("pmux: ")


def test_nested_keys_and_clashing_names():
    write({"f": '{"a":{"b":[7,8]},"count":2}\n{"a.b":[0,8],"count":3}\n'})
    assert count("--key=a.b.1", "--sum=count", "f") == "a.b.1,_count,count\n8,2,5\n"


def test_csv_holds_no_formula_and_json_is_exact():
    keys = ["+1", "-", "-2.5", "-A1", "01234", "=1+1", "@x", "NA", "a;=1"]
    write({"f": "".join(json.dumps({"k": key, "n": -1}) + "\n" for key in keys)})
    cells = ["+1", "-", "-2.5", "'-A1", "01234", "'=1+1", "'@x", "NA", '"a;=1"']
    assert count("--key=k", "--sum=n", "f").splitlines()[1:] == [f"{cell},1,-1" for cell in cells]
    rows = map(json.loads, count("--key=k", "--sum=n", "--json", "f").splitlines())
    assert list(rows) == [{"k": key, "count": 1, "n": -1} for key in keys]


def test_keep_going_reports_bad_records_and_counts_the_rest():
    write({"a": '{"k":"a"}\n' + "{\n" * 7, "b.gz": gzip.compress(b"k\n" + b"b\n" * 99)[:-9], "c": "k\nc\n"})
    done = execute(PMUX, "count", "--key=k", "--keep-going", "--output=out", "a", "b.gz", "c", status=3)
    assert Path("out").read_text() == "k,count\na,1\nc,1\n"
    assert all(text in done.stderr for text in (b"7 bad records of a", b"line 2:", b"and 2 more", b"skipped b.gz"))


def test_the_line_of_a_bad_record_in_a_later_piece():
    rows = ["k,n", *["a,1"] * 500, '"b' + "\nb,1" * 900 + '",1', *["c,1"] * 500]
    write({"good": "\n".join(rows), "bad": "\n".join([*rows, "d,x"]), "json": '{"k":1,"n":1}\n' * 900 + "}\n"})
    assert count("--key=n", "--split=1k", "good", "good") == "n,count\n1,2002\n"
    assert ": line 1903: n: 'x'" in complaint(1, "count", "--key=k", "--sum=n", "--split=1k", "good", "bad")
    assert ": line 901: " in complaint(1, "count", "--key=k", "--split=1k", "json")


def test_the_cache_follows_changes():
    write({"a": "k\na\n", "b": "k\nb\n"})
    assert count("--key=k", "--cache", "a", "b") == "k,count\na,1\nb,1\n"
    write({"b": "k\nb\na\n"})
    done = execute(PMUX, "count", "--key=k", "--cache", "--stats", "a", "b")
    assert done.stdout == b"k,count\na,2\nb,1\n" and b"1 cache hits" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_large_file_that_was_joined_from_others(encoding):
    rows = f"whom,{'x' * 90},1\n" * 25_000
    write({"f": f"who,note,paid\n{rows}Who,Note,Paid\n{rows}".encode(encoding)})
    assert count("--key=who", "--sum=paid", "f") == "who,count,paid\nwhom,50000,50000\n"


def test_every_table_must_have_the_columns():
    write({"a": "k,n\na,1\n", "b": "k,n_usd\na,100\n", "empty": ""})
    text = complaint(1, "count", "--key=k", "--sum=n", "a", "empty", "b")
    assert text.startswith("pmux: b") and "no column 'n'" in text
    assert count("--key=k", "--sum=n", "--keep-going", "a", "empty", "b", status=3) == "k,count,n\na,1,1\n"


def test_a_header_with_unnamed_columns():
    for name in write({"a": ",v\n0,x\n1,x\n", "b": ";;v\na;b;x\nc;d;x\n", "c": "v,,\nx,a,b\nx,c,d\n"}):
        assert count("--key=v", name) == "v,count\nx,2\n"


def test_only_the_total_is_skipped_of_the_rows_at_the_end():
    write({"f": "k,n\na,1\nTotal,1\nb,\n"})
    assert count("--key=k", "--keep-going", "f", status=3) == "k,count\na,1\nb,1\n"


@pytest.mark.parametrize("filler", [0, 300_000])
@pytest.mark.parametrize(
    "rows",
    [
        "East,x,1\nEast Total,,1",
        "East,x,1\nEast Total,x,1",
        "East,x,1\nTotal East,x,1",
        "a,x,1\nSubtotal East,x,1",
        'a,x,1\n,"East, North TOTAL: ",1',
    ],
)
def test_a_labelled_subtotal_is_refused(rows, filler):
    write({"f": "k,note,n\n" + "a,x,1\n" * filler + rows + "\n" + "b,x,1\n" * filler})
    assert f"line {filler + 3}: it looks like a row of totals" in complaint(1, "count", "--key=k", "--sum=n", "f")


def test_a_name_with_total_in_it_is_a_record():
    write({"f": "k,note,n\nShell,,1\nTotal Energies,,2\nColgate Total,,3\n"})
    write({"g": "k,n\nShell,1\nTotal Energies,2\nColgate Total,3\n"})
    totals = b"k,count,n\nColgate Total,2,6\nShell,2,2\nTotal Energies,2,4\n"
    assert pmux("count", "--key=k", "--sum=n", "f", "g") == totals


def test_an_endless_line_is_refused():
    execute("bash", "-c", "truncate -s 200M lastlog; echo root >>lastlog")
    assert "over 32 MB" in complaint(1, "count", "--key=a", "lastlog")
