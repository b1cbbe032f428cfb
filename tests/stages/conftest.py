from functools import partial

import pytest
from stage_harness import BARE_JOB

from pmux.worker.fast import libraries
from pmux.worker.stages import blocks, literals, translate
from pmux.worker.stages.stream import gathered


@pytest.fixture(autouse=True)
def tiny_blocks(monkeypatch: pytest.MonkeyPatch) -> None:
    """Make a few kilobytes cross many block boundaries, and reach every library."""
    for module in (blocks, translate):
        monkeypatch.setattr(module, "gathered", partial(gathered, size=40))
    monkeypatch.setattr(literals, "_LEEWAY", 4)


@pytest.fixture(autouse=True)
def bare_host(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    if hasattr(request.node, "callspec") and request.node.callspec.params.get("size") == BARE_JOB:
        monkeypatch.setattr(libraries, "_loaded", dict.fromkeys(["numpy", "stringzilla"]))
