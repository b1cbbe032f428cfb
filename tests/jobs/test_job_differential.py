"""Random jobs print what bash and the real programs print. PMUX_TEST_SEEDS=0:5000 tries more of them."""

import os
import random
import shlex
import sys
from pathlib import Path

import pytest
from harness import execute, write
from random_jobs import random_job

MINIATURE = Path(__file__).with_name("miniature.py")
SEEDS = range(*map(int, os.environ.get("PMUX_TEST_SEEDS", "0:180").split(":")))
LOCALES = [
    "LC_ALL=C",
    "LANG=C.UTF-8",
    "LANG=en_US.UTF-8",
    "LANG=de_DE.UTF-8",
    "LC_ALL=sv_SE.UTF-8",
    "LANG=tr_TR.UTF-8",
    "LANG=en_US.UTF-8 LC_COLLATE=C LC_NUMERIC=de_DE.UTF-8",
    "LANG=en_US.UTF-8 LC_TIME=xx_XX.UTF-8",
    "LANG=C LC_COLLATE=en_US.UTF-8",
]


@pytest.mark.needs("gawk", "mawk")
@pytest.mark.parametrize(("seed", "locale"), [(seed, LOCALES[seed % len(LOCALES)]) for seed in SEEDS])
def test_the_same_bytes_as_the_shell(folder, seed, locale):
    rng = random.Random(seed)
    job = random_job(rng)
    env = {"LC_ALL": "", "PYTHON": sys.executable, **dict(word.split("=") for word in locale.split())}
    sizes = [str(rng.choice([16, 100, 1000])), str(rng.choice([40, 300, 3000]))]
    libraries = rng.choice(["none", "numpy", "numpy", "all"])
    options = [
        *job.options,
        f"--jobs={rng.randint(1, 4)}",
        *rng.choice([[], [], [], [], ["--cache"], ["--no-optimize"]]),
    ]

    expected = execute("bash", "-c", job.script, "bash", *write(job.texts), env=env, status=None).stdout
    command = [sys.executable, str(MINIATURE), *sizes, libraries, *options, *write(job.stored)]
    print(locale, shlex.join(command), job.script, sep="\n")
    for _ in range(2 if "--cache" in options else 1):
        assert execute(*command, env=env).stdout == expected
