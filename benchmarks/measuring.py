"""What the benchmarks share: seeded data, the test cluster, and clocks."""

import contextlib
import hashlib
import os
import shutil
import subprocess
import sysconfig
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
CLUSTER = str(HERE.parent / "scripts" / "cluster")
DATA = Path("/var/tmp/pmux-race")


class Run(NamedTuple):
    seconds: float
    peak_mb: int  # of the largest process
    output: bytes

    def digest(self, any_order: bool = False) -> str:
        return hashlib.md5(b"\n".join(sorted(self.output.split(b"\n"))) if any_order else self.output).hexdigest()


def timed(script: str, names: Mapping[str, str] | None = None, host: str = "", locale: str = "C") -> Run:
    """Run bash text, here or on a host of the test cluster. It must succeed."""
    prefix = [CLUSTER, "on", host] if host else []
    began = time.perf_counter()
    # GNU time, because a child's peak would start from the size of this process.
    done = subprocess.run(
        [*prefix, "/usr/bin/time", "-f", "\n%M", "bash", "-c", script],
        env={**os.environ, **(names or {}), "LC_ALL": locale},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    seconds = time.perf_counter() - began
    if done.returncode:
        raise SystemExit(f"status {done.returncode}: {script}\n{done.stderr[-500:].decode(errors='replace')}")
    return Run(seconds, int(done.stderr.split()[-1]) // 1024, done.stdout)


def data(name: str, recipe: str, seed: int = 1) -> str:
    """A folder that the recipe fills, once. The recipe sees $D and $SEED."""
    folder = DATA / str(seed) / name
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        timed(recipe, {"D": str(draft), "SEED": str(seed), "PATH": f"{HERE}:{os.environ['PATH']}"})
        draft.rename(folder)
    return str(folder)


def volume_path(folder: str) -> str:
    return f"/mnt/dist/race-{'-'.join(Path(folder).parts[-2:])}"


def on_volume(folder: str) -> str:
    """A copy on the cluster's distributed volume."""
    copy = volume_path(folder)
    timed(f"test -e {copy}.done || {{ cp -rT {folder} {copy} && touch {copy}.done; }}", host="client")
    return copy


@contextlib.contextmanager
def gigabit_links() -> Iterator[None]:
    subprocess.run([CLUSTER, "rate", "1000"], check=True)
    try:
        yield
    finally:
        subprocess.run([CLUSTER, "rate", "off"], check=True)


@contextlib.contextmanager
def bare_servers() -> Iterator[None]:
    """The servers share this machine's disk, and would otherwise load the client's libraries from it."""
    with contextlib.ExitStack() as hidden:
        names = {"PACKAGES": sysconfig.get_path("platlib")}
        for server in ("n1", "n2", "n3"):
            timed('mount -t tmpfs tmpfs "$PACKAGES"', names, server)
            hidden.callback(timed, 'umount "$PACKAGES"', names, server)
        yield
