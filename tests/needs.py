"""A pytest plugin: leaves out the tests that this machine cannot run, and says which."""

import os
import re
import shutil
import subprocess
from collections import Counter
from functools import cache

import pytest

CLUSTER = ("root", "glusterd", "mount.glusterfs", "sshd", "ssh", "ip", "getfattr")
BY_FIXTURE = {
    "running_cluster": CLUSTER,
    "unprivileged_pmux": ("root",),
    "sshd": ("sshd", "ssh"),
    "browser": ("chromium",),
}
# A test with one of these words among its parameters runs that program.
OPTIONAL = re.compile(r"\b(?:gawk|mawk|busybox|jq|perl|zstd|bzip2|xz|lz4|zsh|fish)\b")
# And a test with one of these needs that locale.
LOCALE = re.compile(r"\b(?:en_US|de_DE|sv_SE|tr_TR)\.UTF-8")
LEFT_OUT = "needs "


@cache
def is_here(need):
    if need == "root":
        return os.geteuid() == 0
    if LOCALE.fullmatch(need):
        return need.replace("UTF-8", "utf8") in subprocess.getoutput("locale -a").split()
    return shutil.which(need, path=f"{os.environ['PATH']}:/usr/sbin:/sbin") is not None


def needs_of(item):
    for fixture in item.fixturenames:
        yield from BY_FIXTURE.get(fixture, ())
    for marker in item.iter_markers("needs"):
        yield from marker.args
    if hasattr(item, "callspec"):
        yield from OPTIONAL.findall(repr(item.callspec.params))
        yield from LOCALE.findall(repr(item.callspec.params))


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*names): left out without these programs or locales, or without 'root'")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if missing := [need for need in dict.fromkeys(needs_of(item)) if not is_here(need)]:
            item.add_marker(pytest.mark.skip(reason=LEFT_OUT + ", ".join(missing)))


def skips(config):
    return config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])


def pytest_sessionfinish(session):
    is_worker = hasattr(session.config, "workerinput")
    if os.environ.get("PMUX_TEST_ALL") and not is_worker and skips(session.config):
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    counts = Counter(
        (os.path.dirname(skip.fspath), skip.longrepr[2].removeprefix("Skipped: ")) for skip in skips(config)
    )
    if counts:
        terminalreporter.section("left out (.ci/run lists the Debian packages)")
    for (folder, reason), count in sorted(counts.items()):
        terminalreporter.line(f"{count} in {folder}: {reason}")
