"""A rewritten plan prints what the plain one does, when it is given every freedom that it claims.

Commands are the real programs. The other steps are modelled here, as loosely as their contracts allow.
"""

import random
import subprocess
import zlib
from collections import Counter
from pathlib import Path

import pytest

from pmux.plan.model import Facts, Request
from pmux.plan.planner import plan_job
from pmux.worker.process.locales import look_up
from pmux.worker.stages.alphabets import split_doubtful
from pmux.worker.stages.figures import add_figures
from pmux.worker.stages.stream import Surroundings
from pmux.worker.stages.summaries import summarise
from pmux.worker.wire import steps
from pmux.worker.wire.errors import Inexact
from pmux.worker.wire.steps import Program, Step

BY_LINE = [
    "cat",
    "grep a",
    "grep -v 1",
    "grep -o '[ab1]'",
    "grep -H b",
    "grep .",
    "cut -c1-2",
    "cut -sd' ' -f2",
]
BY_LINE += [
    "sed s/a/1/",
    "awk NF",
    "awk '{print $2}'",
    "tr a b",
    "tr ' ' '\\n'",
    "tr -cs a-z '\\n'",
    "tr -s '\\n'",
]
ENDINGS = [
    "sort | uniq -c",
    "sort -r | uniq -c",
    "sort -n | uniq -c",
    "sort -rn | uniq -c",
    "sort -k2 | uniq -c",
]
ENDINGS += [
    "sort -u",
    "sort -ru",
    "sort -un",
    "sort -n | uniq",
    "sort",
    "sort -k2,2r",
    "sort -sk1,1",
    "uniq -c",
]
ENDINGS += [f"sort | uniq -c | sort -{how} | {end} -2" for how in ("n", "rn", "srn") for end in ("head", "tail")]
ENDINGS += ["sort -n | head -3", "sort -r | tail -2", "head -2", "tail -2", "wc -l", "wc -c", "grep -c a"]
ENDINGS += [
    "grep -Hc a",
    "grep -n a",
    "grep -cv ''",
    "tr -d '\\n'",
    "sed 1d",
    "awk '{s += $2} END {print s}'",
]
ENDINGS += ["uniq", "wc", "wc -w", "wc -mL", "sort | uniq -d", "sort -k2 | uniq -uc", "sort -k2nr | head -2"]
ENDINGS += ["sort -u | cut -b2- | sort | uniq -c", "sort -uk2 | tail -2", "sort -f | uniq -c"]
BY_LINE += ["tail -n +2", "sed 1,2d", "awk 'NR > 1'"]


def lines_of(data: bytes) -> list[bytes]:
    return data.removesuffix(b"\n").split(b"\n") if data else []


def text_of(lines: list[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines)


def assuming(holds: bool, output: bytes) -> bytes:
    if not holds:
        raise Inexact("")
    return output


class Model:
    def __init__(self, folder: Path, rng: random.Random, locale: str = "C") -> None:
        self.locale = locale
        self.folder = folder
        self.rng = rng

    def job(self, program: Program, files: dict[str, bytes]) -> bytes:
        outputs = [self.map(program, *piece) for piece in self.pieces(program, files)]
        if program.reducer is None:
            return b"".join(output[0] for output in outputs)
        if program.any_order:
            self.rng.shuffle(outputs)
        result = b""
        for part in range(program.partitions):
            runs = [output[part] for output in outputs]
            data, reducer = b"".join(runs), program.reducer
            if isinstance(reducer[0], steps.MergeRuns):
                names = [self.save(f"run{index}", run) for index, run in enumerate(runs)]
                data, reducer = self.bash(" ".join([reducer[0].command.script, *names]), b"", ""), reducer[1:]
            result += self.chain(reducer, data, "", False)
        return result

    def pieces(self, program: Program, files: dict[str, bytes]) -> list[tuple[str, bytes, bool]]:
        pieces: list[tuple[str, bytes, bool]] = []
        for name, data in files.items():
            cut = data.find(b"\n", self.rng.randint(0, len(data))) + 1 if program.splittable else 0
            for start, piece in [(0, data[:cut]), (cut, data[cut:])] if 0 < cut < len(data) else [(0, data)]:
                continues = start > 0 or (program.one_stream and any(earlier[1] for earlier in pieces))
                if program.joinable and not start and pieces and pieces[-1][1].endswith(b"\n"):
                    pieces[-1] = ("", pieces[-1][1] + piece, pieces[-1][2])
                else:
                    pieces.append((name, piece, continues))
        return pieces

    def map(self, program: Program, name: str, data: bytes, continues: bool) -> list[bytes]:
        if program.intake.naming != "none":
            self.save(name, data)
        output = self.chain(program.mapper, data, name, continues)
        parts = program.partitions
        if parts == 1:
            return [output]
        lines = lines_of(output)
        return [text_of([s for s in lines if zlib.crc32(s.split(b"\t")[0]) % parts == n]) for n in range(parts)]

    def chain(self, chain: tuple[Step, ...], data: bytes, name: str, continues: bool) -> bytes:
        for step in chain:
            if isinstance(step, steps.Command) and step.squeezes_newlines and continues:
                data = self.bash(step.script, b"\n" + data, name)[1:]
            elif not (isinstance(step, steps.SkipLines) and step.on_pieces and continues):
                data = self.step(step, data, name)
        return data

    def step(self, step: Step, data: bytes, name: str) -> bytes:
        lines = lines_of(data)
        match step:
            case steps.Command():
                return self.bash(step.script, data, name)
            case steps.EndLine() | steps.CountKeys():  # a line is its own record
                return text_of(lines)
            case steps.Tag():
                return text_of([name.encode() + b":" + line for line in lines])
            case steps.MergeCounts(as_records=steps.CountKeys()) | steps.Shortlist() | steps.FindRuns():
                return text_of(lines)
            case steps.SortCounts():
                return self.chain((step.sort, *filter(None, [step.uniq])), data, name, False)
            case steps.SortUnique():
                return assuming(len(lines_of(output := self.step(step.sort, data, name))) == len(lines), output)
            case steps.RequireUntied():
                return assuming(not split_doubtful(text_of(lines), step.only == "ascii")[1], text_of(lines))
            case steps.SkipLines():
                is_short = step.on_pieces and 1 < step.lines > data.count(b"\n")
                return assuming(not is_short, b"".join(data.split(b"\n", step.lines)[step.lines :]))
            case steps.MendRuns():
                return self.bash("uniq -c" if step.counted else "uniq", data, name)
            case steps.Measure():
                return self.step(step.wc, data, name)
            case steps.AddFigures():
                return b"".join(add_figures(step, None, iter([data])))
            case steps.MergeCounts():
                sure, doubtful = split_doubtful(data, ascii_only=True) if step.finish else (data, b"")
                return self.merge_counts(step, Counter(lines_of(sure))) + self.chain(step.finish, doubtful, name, False)
            case steps.RefuseColumns():
                return assuming(b"\x1f" not in data and b"\0" not in data, data)
            case steps.Summarise():
                return b"".join(summarise(step, Surroundings(0, "", False, None), iter([data])))
            case steps.CountLines():
                return b"%d\n" % data.count(b"\n")
            case steps.AddNumbers():
                return b"%d\n" % sum(map(int, lines))
        assert isinstance(step, steps.Partition | steps.SumField | steps.CheckSum)
        return text_of(lines)

    def merge_counts(self, step: steps.MergeCounts, counts: Counter[bytes]) -> bytes:
        best = sorted(counts.values(), reverse=not step.smallest)[: step.top or None]
        best = [n for n in best if step.repeated in (None, n > 1)]
        kept = [b"%7d %s" % (n, line) if step.show_counts else line for line, n in counts.items() if n in best]
        self.rng.shuffle(kept)
        return text_of(kept)

    def save(self, name: str, data: bytes) -> str:
        (self.folder / name).write_bytes(data)
        return name

    def bash(self, script: str, data: bytes, name: str) -> bytes:
        env = {"LC_ALL": self.locale, "PMUX_INPUT": name, "PMUX_FILE": name}
        done = subprocess.run(["bash", "-c", script], input=data, capture_output=True, cwd=self.folder, env=env)
        assert done.returncode < 2 and not done.stderr, script
        return done.stdout


def random_request(rng: random.Random) -> Request:
    def pipeline(endings: list[int]) -> str:
        stages = rng.choices(BY_LINE, k=rng.randint(0, 2)) + rng.choices(ENDINGS, k=rng.choice(endings))
        return " | ".join(stages) or "cat"

    kind = rng.random()
    if kind < 0.25:
        return Request(pipe=pipeline([0, 1, 1, 2]))
    request = Request(mapper=pipeline([0, 0, 1]), tag=rng.random() < 0.1)
    if kind < 0.45:
        return request
    combiner = pipeline([1]) if rng.random() < 0.1 else None
    return request._replace(
        reducer=pipeline([0, 1, 1, 2]),
        num_r=rng.choice([1, 1, 2]),
        sort=rng.random() < 0.15,
        combiner=combiner,
    )


def random_file(rng: random.Random) -> bytes:
    pieces = [
        b"a",
        b"a",
        b"b",
        b"1",
        b"10",
        b" ",
        b" ",
        b"\t",
        b"\xff",
        b"\xfe",
        b"A",
        b",",
        "é".encode(),
        *[b"\n"] * 6,
    ]
    return b"".join(rng.choices(pieces, k=rng.choice([0, 5, 40, 80])))


@pytest.mark.parametrize("locale", ["C", "C.UTF-8", "en_US.UTF-8", "de_DE.UTF-8", "tr_TR.UTF-8"])
def test_rewrites_keep_the_output(locale: str, tmp_path: Path) -> None:
    rng = random.Random(locale)
    model = Model(tmp_path, rng, locale)
    for _ in range(50):
        request = random_request(rng)
        files = {f"f{index}": random_file(rng) for index in range(rng.choice([1, 1, 3]))}
        facts = Facts({"LC_ALL": locale}, look_up, single_input=len(files) == 1)
        facts = facts._replace(first_is_read=bool(files["f0"]), may_replan=rng.random() < 0.8)
        plain = plan_job(request._replace(optimize=False), facts).program
        try:
            output = model.job(plan_job(request, facts).program, files)
        except Inexact:
            output = model.job(plan_job(request, facts._replace(may_restart=False)).program, files)
        assert output == model.job(plain, files), (request, files)


def test_order_is_restored_whatever_the_width_of_the_counts(tmp_path: Path) -> None:
    reducer = plan_job(Request(reducer="sort | uniq -c"), Facts()).program.reducer or ()
    counted = [b"      5 ", b"12345678 \ta", b"      1  b", b"123456789 a", b"      2 a b"]
    assert Model(tmp_path, random.Random(0)).step(reducer[1], text_of(counted[::-1]), "") == text_of(counted)
