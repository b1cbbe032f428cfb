"""Random jobs, each with the plain shell script that says what it must print."""

import gzip
import shlex
from typing import NamedTuple

# Stages that the planner may cut, batch or build in.
BY_LINE = r"""
    cat ¦ grep a ¦ grep -v a ¦ grep . ¦ grep -v '^$' ¦ grep -i get ¦ grep -F a.b ¦ grep -Fi É ¦ grep -w a
    grep -x 1 ¦ grep ' 1' ¦ grep '^a' ¦ grep 'b$' ¦ grep -e 10 -e GET ¦ grep -E 'GET|b+' ¦ grep -Ei '(get|é) '
    grep '^..$' ¦ grep '' ¦ grep -o a ¦ grep -Eo '[0-9]+' ¦ grep -Eo 'a|ab' ¦ grep -o '[^ ]*'
    grep -Eo '[0-9]+\.[0-9]+' ¦ grep -oi 'A.' ¦ grep -o . ¦ grep -v '[[:alpha:]]' ¦ grep -E '\<b\w*'
    grep -E 'ab|10' ¦ grep -viE 'k|get' ¦ grep -i 'S' ¦ grep -E '(ab|1) (a|b)' ¦ grep -F -e a.b -e 007
    grep '\(a\).*\1' ¦ grep -vE '^.{3,}$' ¦ egrep '[^a-z ]' ¦ fgrep -vx a ¦ cut -d' ' -f2 ¦ cut -d' ' -f1,3-
    cut -sd, -f2 ¦ cut -f1 ¦ cut -c1-2 ¦ cut -b2- ¦ cut -d' ' -f2 --complement ¦ cut -d, -f-2 --output-delimiter=::
    tr a-z A-Z ¦ tr -d '\r0' ¦ tr ' ' '\n' ¦ tr -cs A-Za-z '\n' ¦ tr -s ' ' ¦ tr -s '\n'
    tr '[:upper:]' '[:lower:]' ¦ tr -s ' ,' '\n' ¦ tr -cd 'a-z\n' ¦ sed s/a/X/ ¦ sed -E 's/[0-9]+/<&>/g' ¦ sed /b/d
    sed -n /a/p ¦ sed y/ab/ba/ ¦ sed 's/ /\n/' ¦ sed p ¦ awk '{print $1}' ¦ awk '{print $2, $NF}'
    awk -F, '{print $2}' ¦ awk NF ¦ awk '$1 == 10' ¦ awk '$2 > 1 {print $1}'
    awk '$1 != "a" && $2 == "b" {print $0}' ¦ awk '/a/ {print NF}' ¦ awk -F'\t' '$1 <= 2.5 {print $NF}'
    gawk '$1 == 1 {print $3}' ¦ mawk '{print $3, $1}' ¦ LC_ALL=C grep -o .
    grep -Eo '[A-Za-z]+' ¦ grep -i I ¦ grep -Ei 'i|é' ¦ grep -o '[^a]' ¦ grep -E '^[0-9]+$' ¦ LANG=C grep -o '[a-z]'
    tr '[:lower:]' '[:upper:]' ¦ mawk '$1 > 1' ¦ mawk '$1 < 1 {print $2}' ¦ env LC_ALL=C.UTF-8 grep '^.$'
"""
# Stages that look much the same, but must see all their input.
NEAR_MISSES = r"""
    cat -n ¦ cat -s ¦ grep -n a ¦ grep -m2 a ¦ grep -A1 GET ¦ grep -b 1 ¦ grep -z a ¦ cut -z -c1-9 ¦ sed 1d
    sed '$d' ¦ sed 3q ¦ sed -n /a/,/b/p ¦ sed -n 'h;n;G;p' ¦ sed -z 's/\n/,/' ¦ sed = ¦ awk 'NR % 2'
    awk '!seen[$1]++' ¦ awk '{print p; p = $1}' ¦ awk '/a/,/b/' ¦ awk 'BEGIN {print "top"} {print $1}'
    awk '{printf "%s", $1}' ¦ awk -v RS= '{print $1}' ¦ uniq ¦ uniq -c ¦ tr -d '\n' ¦ tr '\n' ' ' ¦ tac ¦ nl
    paste -s ¦ tail -n +3 ¦ head -n -2 ¦ head -c 50 ¦ uniq -d ¦ uniq -i ¦ sed 2d ¦ sed 2,3d ¦ awk 'NR != 2'
"""
HEADERS = r"""
    tail -n +2 ¦ tail -n +4 ¦ tail -n +1 ¦ sed 1d ¦ sed 1,3d ¦ sed -n '2,$p' ¦ awk 'NR>1' ¦ mawk 'NR >= 3 {print}'
    awk -F, 'FNR != 1 {print $0}' ¦ sed -e '1,40d'
"""
ENDINGS = r"""
    sort ¦ sort -r ¦ sort -n ¦ sort -k2 ¦ sort -t, -k2,2nr ¦ sort -s -k1,1 ¦ sort -f ¦ sort -u ¦ sort -un ¦ sort -uf
    sort -h ¦ sort | uniq ¦ sort | uniq -c ¦ sort -r | uniq -c ¦ sort -n | uniq -c ¦ sort -f | uniq -ci
    sort | uniq -d ¦ sort -u | wc -l ¦ sort | uniq -c | sort -rn ¦ sort | uniq -c | sort -rn | head
    sort | uniq -c | sort -nr | head -1 ¦ sort -z | uniq -zc ¦ sort | uniq -c | sort -n | tail -3
    sort | uniq -c | sort -k1,1nr -k2 | head -n 4 ¦ sort | uniq -c | sort -srn | head -3 ¦ sort | uniq -c | head -3
    sort | head -3 ¦ sort -rn | tail -2 ¦ head -5 ¦ head -n 0 ¦ tail -4 ¦ wc -l ¦ wc -c ¦ wc -w ¦ wc ¦ grep -c a
    grep -vc . ¦ awk '{s += $1} END {print s}' ¦ awk -F, '{s += $2} END {print s + 0}' ¦ awk 'END {print NR}'
    LC_COLLATE=C sort | uniq -c ¦ env LC_ALL=C sort -n ¦ sort -rn | uniq -c ¦ sort | uniq -c | cut -b7-10 | sort
    sort | uniq -c | LC_ALL=C sort -rn | head -3 ¦ mawk '{s += $1} END {print s}' ¦ sort -ru ¦ LC_NUMERIC=C sort -n
    uniq ¦ uniq -c ¦ uniq -c | sort -rn | head -3 ¦ uniq | wc -l ¦ wc -m ¦ wc -L ¦ wc -lw ¦ wc -Lcm ¦ sort | uniq -u
    sort | uniq -cd ¦ sort -k2 | uniq -c ¦ sort -f | uniq -c ¦ sort -k2 | uniq -dc ¦ sort -n | uniq -d ¦ sort -rnu
    sort -u | cut -d' ' -f2 | sort | uniq -c ¦ sort | uniq -c | awk '{print $1}' | sort -n | uniq -c
    sort -u | cut -b2- | sort ¦ sort -u -k1,1 ¦ sort -s -k2,2n | tail -3 ¦ sort -uf | head -3 ¦ sort | tail -2
    sort -rn | head -3 ¦ sort -n | head -2 ¦ sort -k2 -nr | head -2 ¦ sort -t, -k2n | tail -3
    sort -t, -k1,1nr | head -1
"""
NAMING = "grep -H a ¦ grep -Hc 1 ¦ grep -Ho b ¦ grep -l GET ¦ grep -h a ¦ awk '{print FILENAME, $1}' ¦ wc ¦ wc -w"

WORDS = [b"a", b"a", b"b", b"ab", b"A", b"GET", b"get", b"a.b", b"1", b"1", b"10", b"-3", b"007", b"", b"x" * 70]
NUMBER_LIKE = [b"2.5", b"1e1", b"10.0", b"+1", b"0x1", b"1k", b"1.2.3", b"9007199254740993"]
UNICODE = [word.encode() for word in ("é", "É", "ß", "\u212a", "\u017f", "日本", "\u00a0", "\u2028", "\ufeff", "🙂")]
SEPARATED = [b"1,200", b"1.200", b"1,5", b",5", b"900", b"1 200"]
ACCENTED = [word.encode() for word in ("José", "jose", "Åsa", "z", "w", "i", "I", "İ", "\u0131", "²", "l·", "ŀ", "_a")]
CONTROLS = [b"\1", b"\r", b"\0", b"\v", b"\f", b"\x1f", b"\\", b"\x7f"]
NOT_UTF8 = [b"\xff", b"\xfe", b"\xc3", b"\x85", b"\xed\xa0\x80"]


def menu(text):
    return [command.strip() for line in text.strip().splitlines() for command in line.split("¦")]


class RandomJob(NamedTuple):
    options: list[str]
    script: str  # takes the names of the plain files
    texts: dict[str, bytes]
    stored: dict[str, bytes]


def random_text(rng, words):
    def line():
        fields = rng.choices(words, k=rng.choice([0, 1, 1, 2, 3, 5]))
        return b"".join(field + rng.choice([b" ", b" ", b" ", b"  ", b",", b"\t", b""]) for field in fields)[:-1]

    common = [line() for _ in range(rng.choice([3, 20, 200]))]
    text = b"".join(rng.choice(common) + b"\n" for _ in range(rng.choice([0, 1, 8, 60, 60, 300])))
    return text[:-1] if rng.random() < 0.3 else text


def random_stages(rng, ending_odds):
    stages = [rng.choice(menu(NEAR_MISSES if rng.random() < 0.15 else BY_LINE)) for _ in range(rng.randint(0, 3))]
    if rng.random() < 0.15:
        stages.insert(rng.choice([0, 0, 0, 1]), rng.choice(menu(HEADERS)))
    while rng.random() < ending_odds:
        stages += rng.choice(menu(ENDINGS)).split(" | ")
        ending_odds /= 5
    return stages or ["cat"]


def as_text_greps(stages):
    """pmux gives grep -a."""
    return [stage.replace("grep ", "grep -a ", 1) for stage in stages]


def random_job(rng):
    extras = (NUMBER_LIKE, SEPARATED, ACCENTED, UNICODE, CONTROLS, NOT_UTF8)
    words = WORDS + [word for extra in extras if rng.random() < 0.35 for word in extra]
    texts = {f"f{index}": random_text(rng, words) for index in range(rng.choice([1, 1, 2, 3, 6]))}
    end_line = "LC_ALL=C sed '$a\\'"
    if rng.random() < 0.35:
        stages = random_stages(rng, 0.75)
        script = f'for f; do {end_line} "$f"; done | {" | ".join(as_text_greps(stages))}'
        stored = {name: gzip.compress(text) if rng.random() < 0.2 else text for name, text in texts.items()}
        return RandomJob(["--pipe", " | ".join(stages)], script, texts, stored)
    mapper = [rng.choice(menu(NAMING))] * (rng.random() < 0.15) + random_stages(rng, 0.25)
    options = ["--mapper", " | ".join(mapper)]
    first, *rest = as_text_greps(mapper)
    each = " | ".join([f"{first} {'' if first.startswith('tr ') else '$f'} <$f", *rest])
    if rng.random() < 0.1:
        options.append("--tag")
        each += f' | {end_line} | LC_ALL=C sed "s/^/$f:/"'
    if rng.random() < 0.35:
        return RandomJob(options, f"for f; do {each}; done", texts, texts)
    reducer = random_stages(rng, 0.85)
    options += ["--reducer", " | ".join(reducer)]
    mapped = f"for f; do {each} | {end_line}; done"
    if rng.random() < 0.1:
        options.append("--sort")
        mapped += " | LC_ALL=C sort -s -t $'\\t' -k1,1"
    reducing = " | ".join(as_text_greps(reducer))
    if (count := rng.choice([1, 1, 1, 3])) == 1:
        return RandomJob(options, f"{mapped} | {reducing}", texts, texts)
    share = (
        "import sys, zlib; sys.stdout.buffer.writelines(line for line in sys.stdin.buffer "
        f"if zlib.crc32(line[:-1].split(b'\\t')[0]) % {count} == int(sys.argv[1]))"
    )
    each_part = f'"$PYTHON" -Sc {shlex.quote(share)} $n <mapped | {reducing}'
    script = f"{mapped} >mapped; for ((n = 0; n < {count}; n++)); do {each_part}; done"
    return RandomJob([*options, f"--num-r={count}"], script, texts, texts)
