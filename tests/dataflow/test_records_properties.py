"""Random records: the vectorised reader against the reference, and whole jobs against plain Python."""

import csv
import io
import json
import random
import uuid
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import pytest
from harness import write

from pmux.dataflow import Keyset, Rule, run_rule
from pmux.records.merged_totals import MergedTotals
from pmux.worker.records import totals as record_totals
from pmux.worker.records.reader import AS_WRITTEN
from pmux.worker.records.totals import Batch, total_parts
from pmux.worker.wire.frames import Frame, framed, unframed
from pmux.worker.wire.steps import Grouping, Reading, TotalRecords

TEXTS = ["a", "b", "é", "01", "", 'say "hi"', "x,y", "back\\", "long " * 20 + "key", "😀", "a: 1"]
ODD_CELLS = ["Total", " tOTAL: ", "Totally", "a Total", "Total b", "x итог: ", "Sub total", "иТого", "合計", "e\u0301"]
GROUPINGS = (Grouping(("k",)), Grouping(("k", "o.j"), ("n",)))


def paths_in(folder):
    return lambda: f"{folder}/{uuid.uuid4()}"


def amount(rng):
    whole = rng.choice(["0", "7", "-12", "-0", str(rng.getrandbits(rng.choice([20, 49, 70])))])
    return whole + rng.choice(["", "", ".5", ".25", ".125", f".{rng.getrandbits(rng.choice([57, 110]))}"])


def json_line(rng, variety):
    def text():
        return json.dumps(rng.choice(TEXTS), ensure_ascii=rng.random() < 0.5)

    fields = [
        f'"k": {rng.choice([text(), text(), "1.0", "true", "null"])}',
        f'"n": {rng.choice([amount(rng), amount(rng), json.dumps(amount(rng)), "null", "1e2"])}',
        f'"o": {{"j":{text()}}}',
    ]
    if rng.random() < variety:
        extras = [f'"t": [{", ".join(text() for _ in range(rng.randrange(3)))}]', '"K":5', '"k" : []']
        fields = [*rng.sample(fields, rng.randint(1, 3)), rng.choice(extras)]
    return "{" + ", ".join(fields) + "}"


def damaged(rng, line):
    at = rng.randrange(len(line) + 1)
    return line[:at] + rng.choice(["", *'"\\,:{}]0-.e \t\r\x01x']) + line[at + rng.randrange(2) :]


def csv_text(rng, rows, texts):
    file = io.StringIO()
    style = {"delimiter": rng.choice(",\t|"), "quoting": rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])}
    records = [{"k": rng.choice(texts), "n": amount(rng), "o.j": rng.choice(texts)} for _ in range(rows)]
    writer = csv.DictWriter(file, rng.sample(["k", "n", "o.j"], 3), lineterminator=rng.choice(["\n", "\r\n"]), **style)
    writer.writeheader()
    writer.writerows(records)
    return file.getvalue(), records


def totalled(text, vectorised, scratch):
    step = TotalRecords(Reading(), GROUPINGS, keep_going=True)
    totals, reports = [MergedTotals(grouping, paths_in(scratch)) for grouping in GROUPINGS], []
    for line in total_parts(step, framed(Frame("f", 0, True, ""), [text.encode()]), AS_WRITTEN, None, vectorised):
        if isinstance(value := json.loads(line), dict):
            reports.append(value | {"fields": None})
        else:
            totals[value[0]].add(Batch(*value))
    return list(map(list, totals)), reports


@pytest.mark.parametrize("seed", range(40))
def test_the_vectorised_reader_agrees_with_the_reference(seed, tmp_path):
    rng = random.Random(seed)
    if seed % 2:
        variety = rng.choice([0, 0.1, 1, 1])
        lines, damage = [json_line(rng, variety) for _ in range(2500)], rng.choice([0, 0.02, 0.1])
    else:
        lines, damage = csv_text(rng, 1500, TEXTS + ODD_CELLS)[0].split("\n"), rng.choice([0, 0, 0.001])
    text = "\n".join(damaged(rng, line) if at > 9 and rng.random() < damage else line for at, line in enumerate(lines))
    assert totalled(text, True, tmp_path) == totalled(text, False, tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_cut_files_give_the_plain_totals(seed, folder):
    rng = random.Random(seed)
    counts, sums = Counter(), Counter()
    for name in "abc":
        # Line breaks come only after the rows from which a file's layout is judged.
        text, records = csv_text(rng, 250, TEXTS)
        breaks = ['"a\nb",1,2\n' * 9 + "z", "two\nlines"]
        delimiter = next(each for each in ",\t|" if each in text.partition("\n")[0])
        later = [{"k": rng.choice(breaks), "n": "1", "o.j": "x"} for _ in range(rng.choice([0, 2, 60]))]
        tail = io.StringIO()
        csv.DictWriter(
            tail, next(csv.reader([text.partition("\n")[0]], delimiter=delimiter)), delimiter=delimiter
        ).writerows(later)
        write({name: text + tail.getvalue()})
        for record in records + later:
            counts[record["k"]] += 1
            sums[record["k"]] += Fraction(record["n"])
    rule = Rule("r", Keyset("k", "n"), preprocess=[lambda record: [record]] * (seed % 2), decimal="point")
    rows = run_rule(rule, ["a", "b", "c"], split=rng.choice([700, 3000]))["r"]
    assert rows == [{"k": key, "count": counts[key], "n": sums[key]} for key in sorted(counts)]


def test_totals_that_outgrow_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(record_totals, "MEMORY_BUDGET", 1000)
    rng = random.Random(1)
    totals, counts = MergedTotals(Grouping(("k",), ("n",)), paths_in(tmp_path)), Counter()
    for _ in range(150):
        keys = [str(rng.randrange(300)) for _ in range(10)]
        totals.add(Batch(0, [keys], [1] * 10, [["0.10"] * 10]))
        counts.update(keys)
    assert len(list(tmp_path.iterdir())) > 100
    assert list(totals) == [((key,), n, (str(n * Decimal("0.10")),)) for key, n in sorted(counts.items())]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("size", [1, 3, 1000])
def test_frames_survive_any_chunking(size):
    files = [
        (Frame("a\nb", 0, True, ""), b"0\n1\n"),
        (Frame("\udcff", 5, False, "n"), b""),
        (Frame("c", 0, True, ""), b"x"),
    ]
    data = b"".join(b"".join(framed(part, [text[:2], text[2:]])) for part, text in files)
    chunks = [data[at : at + size] for at in range(0, len(data), size)]
    assert [(part, b"".join(text)) for part, text in unframed(chunks)] == files
