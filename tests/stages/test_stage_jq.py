"""Whole jq filters, compiled, against the real jq."""

import json
import os
import random
import shlex

import pytest
from plan_harness import Trial
from stage_harness import LARGE_JOB

STRINGS = ['"a"', '"ab"', '"Ab/c"', '""', '"/x/y/z"', '"12"', '"é"', '"a b,c"', '"true"']
ESCAPED = [r'"a\"b"', r'"a\\b"', r'"\u00e9\/"', r'"a\tb"', '"\x7f"', r'"\ud83d\ude00"', r'"\u0001"']
NUMBERS = ["0", "1", "7", "90", "404", "-3", "0.5", "12.25", "100000"]
ODD = ["1.0", "2.50", "1e2", "-0", "0.00001", "1" * 18, "[1]", '{"k":1}', r'"a\nb"', r'"\ud83d"', r'"\u0000"', "nan"]
OTHERS = ["null", "true", "false"]


def records(rng):
    odd = rng.sample(ODD, 1) * (rng.random() < 0.25)
    columns = {
        "s": STRINGS + rng.choice([[], ESCAPED]),
        "n": NUMBERS + odd,
        "m": NUMBERS[1:],
        "any": STRINGS + NUMBERS + OTHERS + odd,
        "o": ['{"k": "a", "l": [1, "b"]}', '{"k":5,"l":[]}', *rng.choice([[], ["null"], ["{}"], ["3"]])],
    }
    gap = rng.choice(["", " "])
    lines = []
    for _ in range(rng.choice([2, 60, 200])):
        names = [name for name in columns if name in "snm" or rng.random() < 0.9]
        lines.append("{" + f",{gap}".join(f'"{name}":{gap}{rng.choice(columns[name])}' for name in names) + "}\n")
    if rng.random() < 0.2:
        extra = ["\n", "[\n{}\n]\n", '{"s":"a","s":"b","n":1,"m":2}\n', '{"S":"a"}\n', "{} {}\n", "{\n", "7\n"]
        lines.insert(rng.randrange(len(lines)), rng.choice(extra))
    return "".join(lines).encode()


def random_filter(rng):
    def pick(*choices):
        choice = rng.choice(choices)
        return choice() if callable(choice) else choice

    def string():
        return pick(
            ".s",
            '."s"',
            '"a"',
            lambda: f"({value()} | tostring)",
            lambda: f'"<\\({value()})\\t\\(.n)>"',
            lambda: f'(.s + "-" + {string()})',
            lambda: f"({string()} | {pick('ascii_downcase', 'ascii_upcase', '.[1:3]', '.[:2]', '.[2:]', '.[3:1]')})",
            lambda: f"""([{value()}, .s, .any] | {pick("@tsv", "@csv", 'join(";")')})""",
        )

    def number():
        return pick(
            ".n",
            '.["m"]',
            "7",
            "0.5",
            lambda: f"({number()} {pick('+', '-', '*', '/', '%')} {pick('.m', '3', '-2')})",
            lambda: f"({string()} | length)",
            "(.n / 10 | floor)",
            "(.m | tostring | tonumber)",
        )

    def value():
        return pick(
            string,
            number,
            test,
            ".any",
            ".o.k",
            ".o.l[1]?",
            ".none.k",
            "null",
            lambda: f"(.any // {value()})",
            lambda: f'(.s | split("{pick("/", " ")}")[{pick("0", "1", "-1", "-2")}])',
            lambda: f"(if {test()} then .s elif .any then 1 else .n end)",
        )

    def test():
        sign = pick("==", "!=", "<", "<=", ">", ">=")
        return pick(
            lambda: f"({value()} {sign} {pick('7', '.any', 'null', 'true', *STRINGS[:3])})",
            lambda: f"(.n {sign} {number()})",
            lambda: f'({string()} | {pick("startswith", "endswith", "contains")}("{pick("a", "/c", "é", "")}"))',
            lambda: f"""(.s | test("{pick("^a", "b$|y", "[a-c]+/.", "^.$", "(x|y)/z?")}"))""",
            lambda: f"({test()} {pick('and', 'or')} .any)",
            "(.any | not)",
        )

    result = pick(
        value, value, ".", "{s, k: .any}", lambda: f"[{value()}, .n]", lambda: f"{value()}, .s", ".any // empty", ".o"
    )
    return pick("", "", lambda: f"select({test()}) | ", lambda: f"select(.any and {test()}) | ") + result


@pytest.mark.parametrize("seed", range(int(os.environ.get("PMUX_TEST_SEEDS", 12))))
def test_random_filters(seed):
    rng = random.Random(seed)
    for _ in range(6):
        pipe = f"jq {rng.choice(['-r', '-r', '-c', '-rc', '', '-cS'])} {shlex.quote(random_filter(rng))}"
        Trial(pipe, rng.choice(["C", "C.UTF-8", "en_US.UTF-8"]), LARGE_JOB).check(records(rng), rng)


PEOPLE = [
    {"name": f'N "{n % 7}"', "age": n, "at": {"city": "Zürich"} if n % 3 else None, "paid": n + 0.5} for n in range(99)
]


@pytest.mark.parametrize(
    "arguments",
    [
        "-r 'select(.age > 90) | .name'",
        """-r '.at.city // "none"'""",
        r"""-r '"\(.name): \(.paid / 3)"'""",
        "-r '[.name, .age, .at.city] | @tsv'",
        "-r '[.name, .age, .at.city] | @csv'",
        """-c 'select(.at.city != null and (.at.city | startswith("Z")))'""",
        "-c '{name, years: .age}'",
        "'.name, .age'",
    ],
)
def test_everyday_filters_need_no_real_jq(arguments):
    trial = Trial(f"jq {arguments}", "C.UTF-8", LARGE_JOB)
    trial.check("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in PEOPLE).encode(), random.Random(1))
    assert "built in" in "\n".join(trial.plan.explanation) and not trial.real_runs
