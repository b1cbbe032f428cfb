"""What is imported, and when. Each test has a fresh interpreter."""

import subprocess
import sys
import textwrap
from pathlib import Path

PRELUDE = """
import os, sys
from pmux.worker.fast import libraries
from pmux.worker.stages import stage_for, warm_up
from pmux.worker.wire.steps import *
from pmux.worker.stages.stream import Surroundings

LARGE = Surroundings(1 << 40, "", False, None)

def builtin(step):
    return Command("", "", builtin=step)

def run(data, *steps):
    stream = iter([data])
    for step in steps:
        stream = stage_for(step, LARGE)(stream)
    return b"".join(map(bytes, stream))
"""


def python(code: str, *flags: str) -> None:
    argv = [sys.executable, *flags, "-c", PRELUDE + textwrap.dedent(code)]
    subprocess.run(argv, check=True, cwd=Path(__file__).parents[2])


def test_a_large_job_runs_on_the_standard_library() -> None:
    code = r"""
        assert not libraries.available()
        steps = [builtin(Grep(b"a")), builtin(NonEmpty()), CountKeys(), MergeCounts()]
        warm_up(steps, LARGE.input_bytes)
        assert run(b"a\nb\n" * 500, *steps) == b"    500 a\n"
        assert run(b"a\tb\nc\n", builtin(Grep(regex=Regex(b"a+"))), builtin(Cut(((2, 2),), b"\t"))) == b"b\n"
    """
    python(code, "-S", "-E")


def test_a_host_without_pcre2_runs_the_real_programs() -> None:
    code = r"""
        sys.modules["ctypes"] = None
        for step in (Cut(((1, 1),)), Grep(regex=Regex(b"a+")), Sed(())):
            assert stage_for(builtin(step), LARGE) is None
        assert run(b"a\nb\n" * 500, builtin(Grep(b"a")), CountLines()) == b"500\n"
    """
    python(code, "-S", "-E")


def test_small_jobs_and_rare_literals_import_nothing_heavy() -> None:
    python(r"""
        assert libraries.available()
        warm_up([builtin(Cut(((1, 1),))), CountKeys()], 1000)
        steps = [builtin(Grep(b"a")), CountLines()]
        warm_up(steps, LARGE.input_bytes)
        assert run(b"b\n" * 500_000 + b"a\n", *steps) == b"1\n"
        assert "numpy" not in sys.modules
    """)


def test_warming_up_is_safe_to_fork() -> None:
    python("""
        warm_up([builtin(Grep(regex=Regex(b"a+"))), Partition(2, b" "), CountKeys()], LARGE.input_bytes)
        assert "numpy" in sys.modules
        assert len(os.listdir("/proc/self/task")) == 1
    """)


def test_loading_leaves_the_environment_alone() -> None:
    python("""
        os.environ["OMP_NUM_THREADS"] = "5"
        before = dict(os.environ)
        assert libraries.load("numpy")
        assert libraries.load("isal.isal_zlib").__name__ == "isal.isal_zlib"
        assert dict(os.environ) == before
    """)


def test_an_old_library_is_not_used() -> None:
    python(r"""
        sys.modules["numpy"] = type(sys)("numpy")
        sys.modules["numpy"].__version__ = "1.26.4"
        assert libraries.load("numpy") is None
        assert run(b"a\tb\n", builtin(Cut(((1, 1),)))) == b"a\n"
    """)
