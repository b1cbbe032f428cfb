"""A stage that the planner may drop or replace is one whose arguments the real program takes."""

import random
import subprocess

import pytest

from pmux.plan.locales import Locale
from pmux.plan.table import describe

WORDS = {
    "sort": "-n -r -u -s -h -g -M -V -d -f -i -b -k1 -k0 -k2,2n -k1.0 -k1,1.0 -k1,0 -k2nh -k1n,1M -k1x -k1, -k,1"
    " -k1.2b,3 -k1,2,3 -k1n.2 -k1dn -k -t, -t: -t\\t -t\\0 -té -t -S1M -S1x -S% -S5% -S0 --parallel=0 --parallel=2",
    "cut": "-f1 -f0 -f2-1 -f1,,2 -f- -f1- -b1 -c1 -d, -d: -dab -s -n --complement -f -f99999999999999999999",
    "grep": "a -e a\\{1 \\( [ [b-a] [[:x:]] a\\ * a{2,1} \\1 -E -F -G -P -c -o -v -i -w -x"
    " -H --color=x --binary-files=x",
    "egrep": "a ( -E -F -G -c",
    "awk": "{print} {print$1,} {print$1} {print$1}; ;{print} {print};; $1==1 $1==1&& $1==1; {print$}"
    " {;print} {} -F, -F -F[",
    "tr": "a b-a a-c -d -s -c [:upper:] [:lower:] [:digit:] [:x:] \\ [a*] --",
    "uniq": "-c --count --count=1 -D -f",
    "wc": "-l --lines --lines=1 -x",
    "cat": "-u -x --",
    "head": "-1 -n1 -nx -n -q -c1 -n0 -1x",
    "tail": "-1 -n1 -nx -n -q -c1 -n+1",
}


@pytest.mark.parametrize("name", WORDS)
def test_what_is_replaced_is_valid(name: str) -> None:
    rng = random.Random(name)
    tried = {tuple(rng.choices(WORDS[name].split(), k=rng.randint(0, 3))) for _ in range(1500)}
    described = {args: describe(name, args, Locale()) for args in tried}
    replaced = [a for a, t in described.items() if (t.builtin or t.order or t.role) and not t.files]
    assert replaced
    for args in replaced:
        traits = described[args]
        if traits.builtin or traits.order or traits.role in ("cat", "uniq", "uniq -c") or name == "wc":
            done = subprocess.run([name, *args], input=b"", capture_output=True, env={"LC_ALL": "C"})
            assert done.returncode <= traits.no_match_status, (args, done.stderr)
