"""`sort | uniq -c` in jobs that cannot start again, on lines that hardly repeat."""

import random

import pytest
from harness import pmux, shell, write

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize("locale", ["C", "en_US.UTF-8"])
@pytest.mark.parametrize("repeats", [0, 3_000, 90_000])
@pytest.mark.parametrize("reducer", ["sort | uniq -c", "grep -v 77 | sort | uniq -c | sort -rn | head", "sort -ru"])
def test_the_output_is_the_shells(reducer, repeats, locale):
    choose = random.Random(repeats)
    keys = [f"{choose.getrandbits(40):x}{choose.choice(['', '', 'é', '☃', '☄'])}\n" for _ in range(20_000)]
    write({"a": "".join(keys), "b": "".join(choose.choices(keys[:50], k=repeats)), "c": keys[0].strip()})
    settings = {"env": {"LC_ALL": locale}}
    expected = shell(f"cat a b c | {reducer}", **settings)
    assert pmux("--ff=1", "--stdin", "--mapper=sh -c cat", "--reducer", reducer, *"abc", **settings) == expected
    assert pmux("--pipe", reducer, "-", "b", "c", stdin="".join(keys).encode(), **settings) == expected
