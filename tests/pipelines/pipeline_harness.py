"""Writing specs, running them in ./repos, and reading repos back."""

import json
import os
import subprocess
from pathlib import Path

from harness import PMUX, complaint, pmux


def pfs(repo="in", glob="/*", **more):
    return {"pfs": {"repo": repo, "glob": glob, **more}}


def spec(name, script, input=None, transform=None, **more):
    """Write a spec that runs a bash script, and return its file's name.

    `HERE` in the script becomes the full path of the working folder, by which datums can leave marks in it.
    """
    script = script.replace("HERE", os.getcwd())
    fields = {
        "pipeline": {"name": name},
        "input": input or pfs(),
        "transform": {"cmd": ["bash"], "stdin": script.split("\n"), **(transform or {})},
    }
    Path(f"{name}.json").write_text(json.dumps(fields | more))
    return f"{name}.json"


def run(*arguments, **settings):
    assert pmux("pipeline", "run", "--repos", "repos", *arguments, **settings) == b""


def fails(status, *arguments):
    return complaint(status, "pipeline", "run", "--repos", "repos", *arguments)


def start(*arguments, **settings):
    return subprocess.Popen([PMUX, "pipeline", "run", "--repos", "repos", *arguments], **settings)


def log(*names):
    return list(map(json.loads, pmux("pipeline", "log", "--repos", "repos", "--json", *names).splitlines()))


def last_counts(name):
    last = log(name)[-1]
    return last["processed"], last["skipped"]


def repo(name, repos="repos"):
    top = os.path.realpath(f"{repos}/{name}")
    assert os.path.isdir(top)
    return {
        os.path.relpath(f"{folder}/{file}", top): os.fsdecode(Path(folder, file).read_bytes())
        for folder, _, files in os.walk(top)
        for file in files
    }


def lines(name):
    return Path(name).read_text().splitlines() if os.path.exists(name) else []
