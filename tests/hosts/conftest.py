import pytest
from loopback import Servers, path_without_openssh


@pytest.fixture
def sshd(folder):
    servers = Servers()
    yield servers
    for server in servers.started:
        server.crash()


@pytest.fixture(params=["openssh", "built-in"])
def transport(request, sshd, monkeypatch):
    """The options that choose it. A test may ask for "rsh" too."""
    if request.param == "built-in":
        monkeypatch.setenv("PATH", path_without_openssh())
    return [f"--rsh=ssh -F {sshd.config}"] if request.param == "rsh" else []


@pytest.fixture
def trio(sshd):
    return {name: sshd.start(name) for name in ("h1", "h2", "h3")}
