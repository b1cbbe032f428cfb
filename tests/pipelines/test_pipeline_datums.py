"""What a command sees, and what becomes of what it writes."""

import os
import random
import shutil
from pathlib import Path

import pytest
from harness import PMUX, PROJECT, execute, pmux, shell, write
from pipeline_harness import fails, last_counts, lines, pfs, repo, run, spec

pytestmark = pytest.mark.usefixtures("folder")
LARGE = "x" * 200_000  # the task copies such a datum itself, and such a result is kept as a file
SIZES = pytest.mark.parametrize("text", ["x", LARGE], ids=["small", "large"])
COPY = "cp -R /pfs/in/. /pfs/out"


def test_the_example_fetches_only_the_new_site():
    path = f"{os.path.dirname(PMUX)}:{os.environ['PATH']}"
    output = execute(PROJECT / "examples/pipeline/run", env={"PATH": path}).stdout.decode()
    before, after = output.split("adding logs\n")
    assert "fetched: /maps.html /pipes.html\n" in before and "occurs 3 times" in before
    assert "fetched: /logs.html\n  scraper: 1 processed, 2 skipped" in after and "occurs 4 times" in after


def test_a_matched_folder_stays_whole_and_alone():
    write({"repos/in/d/a": "", "repos/in/d/e/b": "", "repos/in/d.x": "", "repos/in/.h": ""})
    script = 'cd /pfs; echo "${in#$PFS}:" $(find in -type f | sort) >out/seen'
    run(spec("top", script), spec("whole", script, pfs(glob="/")), spec("inner", script, pfs(glob="/*/*")))
    assert repo("top") == {"seen": "/in/.h: in/.h\n/in/d: in/d/a in/d/e/b\n/in/d.x: in/d.x\n"}
    assert repo("whole") == {"seen": "/in: in/.h in/d.x in/d/a in/d/e/b\n"}
    assert repo("inner") == {"seen": "/in/d/a: in/d/a\n/in/d/e: in/d/e/b\n"}


def test_cross_and_union():
    write({"repos/a/1": "1", "repos/a/2": "2", "repos/b/x": "x", "repos/c/y": LARGE})
    input = {"cross": [pfs("a"), {"union": [pfs("c", name="side"), pfs("b", name="side"), pfs("b", name="side")]}]}
    job = spec("p", 'echo -n "$(cat $a)$(head -c1 $side) " >/pfs/out/pairs', input)
    run(job)
    assert repo("p") == {"pairs": "1x 1x 1x 2x 2x 2x "}
    write({"repos/b/x": "z"})
    run(job)
    assert repo("p") == {"pairs": "1x 1z 1z 2x 2z 2z "}
    assert last_counts("p") == (2, 4)  # a datum that occurs twice runs once


def test_random_changes_give_what_a_fresh_computation_would():
    chance = random.Random(7)
    scatter = spec(
        "scatter", 'for w in $(cat "$in"); do mkdir -p /pfs/out/${w:0:1}; echo ${in##*/} >>/pfs/out/$w; done'
    )
    gather = spec("gather", "cat $scatter/* | wc -l >/pfs/out/${scatter##*/}", pfs("scatter"))
    files, before = {}, {}
    for _ in range(8):
        for name in chance.sample("pqrstu", 3):
            files[name] = [f"{chance.choice('abc')}/{chance.randrange(2)}" for _ in range(chance.randrange(4))]
        del files[chance.choice(sorted(files))]
        shutil.rmtree("repos/in", ignore_errors=True)
        write({f"repos/in/{name}": " ".join(words) for name, words in files.items()})
        run(gather, scatter)
        scattered, totals = {}, {}
        for name in sorted(files):
            for word in files[name]:
                scattered[word] = scattered.get(word, "") + f"{name}\n"
                totals[word[0]] = totals.get(word[0], 0) + 1
        assert repo("scatter") == scattered
        assert repo("gather") == {letter: f"{total}\n" for letter, total in totals.items()}
        changed = sum(before.get(name) != words for name, words in files.items())
        assert last_counts("scatter") == (changed, len(files) - changed)
        before = dict(files)


def test_content_decides_and_times_do_not():
    write({"repos/in/a": "1", "repos/in/b": "2"})
    job = spec("p", COPY)
    run(job)
    run(job)
    untouched, old = os.stat("repos/p/b"), os.stat("repos/in/a")
    write({"repos/in/a": "3", "repos/in/b": "2"})
    os.utime("repos/in/a", ns=(old.st_atime_ns, old.st_mtime_ns))
    run(job)
    assert repo("p") == {"a": "3", "b": "2"} and last_counts("p") == (1, 1)
    assert os.stat("repos/p/b").st_mtime_ns == untouched.st_mtime_ns


def test_whatever_is_part_of_the_transform_reprocesses():
    write({"repos/in/a": "", "work.sh": 'echo 1$X >"$PFS/out/a"', "table": "1"})
    steps = [
        ({}, [], {}, 1),
        ({"datum_tries": 5, "parallelism_spec": {"constant": 2}}, [], {}, 0),
        ({}, [], {"work.sh": 'echo 2$X >"$PFS/out/a"'}, 1),
        ({}, ["--reprocess"], {}, 1),
        ({}, ["--env=X=y"], {}, 1),
        ({}, ["--env=X=y", "--file=table", "--file=work.sh"], {}, 1),
        ({}, ["--env=X=y", "--file=table", "--file=work.sh"], {"table": "2"}, 1),
    ]
    for fields, options, files, processed in steps:
        write(files)
        run(spec("p", "", transform={"cmd": ["bash", "work.sh"]}, **fields), *options)
        assert last_counts("p") == (processed, 1 - processed)
    assert repo("p") == {"a": "2y\n"}


@SIZES
def test_a_command_cannot_damage_its_input(text):
    write({"repos/in/d/a": text, "elsewhere": text})
    os.symlink(os.path.abspath("elsewhere"), "repos/in/d/link")
    run(spec("p", "for f in $in/*; do echo >>$f; chmod 0 $f; done; chmod 500 $in; touch /pfs/in/new /pfs/out/done"))
    assert repo("in") == {"d/a": text, "d/link": text} and repo("p") == {"done": ""}
    assert os.stat("repos/in/d/a").st_mode & 0o600 == 0o600
    assert not os.path.exists("repos/.pmux/work")


@SIZES
def test_odd_names_stay_names(text):
    names = ["a b", "-n", "$(touch hit)", "'\"`\\", "new\nline\n", os.fsdecode(b"\xff\x81\x88"), "*", "é" * 127]
    files = {f"{name}/{name}": name + text for name in names}
    for path, content in files.items():
        write({f"my 'repos/in/{path}": os.fsencode(content)})
    script = 'test -f "$in" && cp -R /pfs/in/. /pfs/out'
    pmux("pipeline", "run", "--repos", "my 'repos", spec("p", script, pfs(glob="/*/*")))
    assert repo("p", "my 'repos") == files and not os.path.exists("hit")


@pytest.mark.parametrize("glob", ["/*", "/**"])
def test_deep_folders(glob):
    deep = "d/" * 1200
    shell('mkdir -p "$1" && echo x >"$1/f"', f"repos/in/{deep}")
    try:
        for text in "123":
            write({"repos/in/top": text})
            run(spec("p", COPY, pfs(glob=glob)))
        assert Path(f"repos/p/{deep}f").read_text() == "x\n"
        assert len(os.listdir("repos/.pmux-versions/p")) == 2
    finally:
        shell("rm -rf repos")


@pytest.mark.parametrize("options", [[], ["--in-turn"]])
def test_the_text_of_a_spec_reaches_the_command_as_it_is(options):
    write({"repos/my-data/a": ""})
    odd = "$HOME `id` \\n 'é…ā' \"\nEND\n/mnt/pfs/x ./pfs /pfs2 $X/pfs " + "y" * 200_000
    program = "import os, sys; e = os.environ; print(e['a.b'], e['my-data'], e['O'], *sys.argv[1:], sys.stdin.read())"
    cmd = ["bash", "-c", '"$@" | sed "s|$PFS|@|g" >/pfs/out/seen', "-", "python3", "-c", program, "a b", "-o/pfs/out"]
    run(spec("p", odd, pfs("my-data"), {"cmd": cmd, "env": {"a.b": "'$1", "O": "/pfs/out"}}), *options)
    odd = odd if options else odd.replace("/pfs", "@")
    assert repo("p") == {"seen": f"'$1 @/my-data/a @/out a b -o@/out {odd}\n\n"}


def test_a_spec_is_utf_8_in_any_locale():
    write({"repos/in/a": ""})
    run(spec("p", "echo é… >/pfs/out/x"), env={"PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert repo("p") == {"x": "é…\n"}


@SIZES
@pytest.mark.parametrize(("link", "options"), [("ln -s $PWD/", []), ("ln ", ["--in-turn"])])
def test_links_modes_and_empty_folders_in_the_output(text, link, options):
    write({"repos/in/a": text, "outside": text})
    write({"work": f"{link}outside $PFS/out/hard; cd $PFS/out; ln -s $in soft; mkdir empty; install -m 700 $in own"})
    job = spec("p", "", transform={"cmd": ["bash", "work"]})
    run(job, *options)
    write({"outside": "changed"})
    os.unlink("repos/p")
    run(job, *options)
    assert repo("p") == {"soft": text, "hard": text, "own": text} and last_counts("p") == (0, 1)
    assert not os.path.islink("repos/p/soft") and os.path.isdir("repos/p/empty")
    assert os.stat("repos/p/own").st_mode & 0o777 == 0o700


def test_an_empty_input_gives_an_empty_output_and_frees_the_space():
    write({"repos/in/a": LARGE, "repos/in/b": LARGE + "y"})
    job = spec("p", "cat $in >/pfs/out/all")
    run(job)
    assert repo("p") == {"all": LARGE * 2 + "y"}
    shell("rm repos/in/*")
    assert "matches nothing" in fails(0, job)
    assert repo("p") == {} and os.listdir("repos/.pmux/large") == []


def test_what_a_command_prints_is_its_log():
    write({"repos/in/a": ""})
    job = spec("p", "echo out; echo err >&2", transform={"image": "ubuntu"})
    done = execute(PMUX, "pipeline", "run", "--repos=repos", job)
    assert done.stdout == b""
    assert done.stderr == b"pmux: p: ignored, since there are no containers: transform.image\nout\nerr\n"


def test_parallelism_is_obeyed():
    write({f"repos/in/{number}": "" for number in range(5)})
    run(spec("one", "cd HERE; mkdir busy && sleep 0.05 && rmdir busy", parallelism_spec={"constant": 1}, datum_tries=1))
    meeting = "cd HERE; echo >>here; until [ $(wc -l <here) = 5 ]; do sleep 0.02; done"
    run(spec("five", meeting, parallelism_spec={"constant": 5}))
    assert len(lines("here")) == 5


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("[ ${in##*/} = a ] && touch /pfs/out/x || mkdir /pfs/out/x", "in/a wrote /pfs/out/x as a file, and in/b as"),
        ("mkfifo /pfs/out/x", "cannot keep /pfs/out/x: it is not a regular file"),
        ("ln -s nowhere /pfs/out/x", "cannot keep /pfs/out/x: No such file"),
        ("ln -s . /pfs/out/x", "cannot keep /pfs/out/x: it leads back"),
        ("rmdir /pfs/out", "cannot keep /pfs/out: No such file"),
    ],
)
def test_an_output_that_cannot_be_kept(script, message):
    write({"repos/in/a": "", "repos/in/b": ""})
    assert message in fails(1, spec("p", script))
    assert not os.path.lexists("repos/p")


def test_an_unreadable_input_matters_only_if_a_datum_holds_it():
    write({"repos/in/a.txt": "1"})
    os.mkfifo("repos/in/pipe")
    run(spec("p", COPY, pfs(glob="/*.txt")))
    assert "in/pipe: it is not a regular file" in fails(1, spec("p", COPY))
    assert repo("p") == {"a.txt": "1"}


def test_too_many_datums_are_refused_before_they_are_made():
    write({f"repos/in/{number}": "" for number in range(100)})
    input = {"cross": [pfs(name=name) for name in "abcde"]}
    assert "10,000,000,000 datums" in fails(1, spec("p", "true", input))
