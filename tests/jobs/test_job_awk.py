"""Whole jobs whose awk is split, and which may have to start again."""

import gzip

import pytest
from harness import pmux, shell, write

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize("awk", ["gawk", "mawk"])
@pytest.mark.parametrize(
    "program",
    [
        "{n[$1]++; s[$1] += $3} END {for (k in n) print k, s[k] / n[k], NR}",
        '{s[$1] += $2} END {for (k in s) printf "%s %.17g\\n", k, s[k]}',
        "$1 > m {m = $1} END {print m}",
        "NR > 1 && !seen[$1]++",
        "{last[$1] = $4} END {for (k in last) print k, last[k]}",
    ],
)
@pytest.mark.parametrize("ending", [b"k1 2 3", b"k1 2 3 \x1f\n"])
def test_the_output_is_the_shells(awk, program, ending):
    rows = b"".join(b"k%d %g %d\n" % (n % 7, n / 3, n) for n in range(5000))
    files = write({"a": rows, "b.gz": gzip.compress(rows[::-1][1:] + b"\n"), "c": b"", "d": ending})
    pipe = f"{awk} '{program}'"
    assert pmux("--pipe", pipe, *files) == shell(f'zcat -f "$@" | {pipe}', *files)
    assert pmux("--mapper", pipe, "--reducer", "cat", "a", "d") == shell(f"{pipe} a; {pipe} d")
