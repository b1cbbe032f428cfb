"""The transport that runs OpenSSH's ssh for each host.

`ssh -G` first tells what the configuration says of the host. pmux then changes only what would spoil or slow a
stream of bytes, and never which host keys are trusted.
"""

import os
import select
import shlex
import signal
import subprocess
import threading
from collections import defaultdict

from pmux.dispatcher.openssh_home import OtherHome
from pmux.dispatcher.openssh_settings import Settings, parse_settings, same_for_all_hosts
from pmux.dispatcher.transports import Destination, FarEnd, Link, idle_link, spawn

# Each is passed only if `ssh -G` lists it, since an older ssh refuses keywords that it lacks.
_OVERRIDES = {
    "clearallforwardings": "yes",
    "compression": "no",
    "forkafterauthentication": "no",
    "forwardagent": "no",
    "forwardx11": "no",
    "loglevel": "INFO",  # any less hides why a connection failed
    "permitlocalcommand": "no",
    "remotecommand": "none",
    "requesttty": "no",
    "sessiontype": "default",
    "stdinnull": "no",
    "updatehostkeys": "no",  # many at once would race to rewrite known_hosts
}
# The allowed algorithms are sorted by these. sntrup761 costs seven times the CPU of all the rest of a connection.
_IS_SLOW = {
    "kexalgorithms": lambda name: name.startswith("sntrup"),
    "ciphers": lambda name: "-gcm@" not in name,
}
_CONSULTED = {*_IS_SLOW, "controlpath", "proxyjump", "remotecommand"}  # ssh lists the other overrides for any host
_BASTION_IDLE_SECONDS = 2


class OpenSsh:
    advice = ""

    def __init__(self, command: str, user: str) -> None:
        self._command = command
        self._user = user
        self._home = OtherHome.find()
        self._ssh = ["ssh", *(["-F", self._home.config] if self._home else []), "-oBatchMode=yes"]
        self._helpers: set[subprocess.Popen[bytes]] = set()
        self._closed = False
        self._common: Settings = {}
        self._bastions: dict[str, str] = {}
        self._bastion_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def open(self, host: str) -> Link:
        link, far = idle_link()
        # `Match exec` or a bastion may take any time, and the caller has other hosts to talk to.
        threading.Thread(target=self._start, args=(host, link, far), name="pmux-ssh", daemon=True).start()
        return link

    def _start(self, host: str, link: Link, far: FarEnd) -> None:
        try:
            target = _words(Destination.parse(host, self._user))
            settings = self._settings(target)
            options = self._options(settings)
            [route] = settings.get("proxyjump", [""])
            if route and "%" not in route and "controlpath" not in settings:  # a ControlPath may depend on the jump
                options.append(f"-oProxyCommand={self._proxy_command(route)}")
            # A master would take the user's other sessions with it when it ends. One that is running is still used.
            argv = [*self._ssh, "-oControlMaster=no", *options, *target, self._command]
            if not _is_abandoned(far):
                link.pid = spawn(argv, far, setsigmask=[signal.SIGINT])  # workers are told of Ctrl-C through it
        except OSError as error:
            link.complain(f"cannot run ssh: {error.strerror}".encode())
        finally:
            far.close()

    def _settings(self, target: list[str]) -> Settings:
        """Empty if ssh objects, as it will again, aloud, when it is asked to connect."""
        if self._common:
            return self._common
        printed, log = self._ask(["-vG", *target], subprocess.PIPE) or ("", "")
        settings = parse_settings(printed)
        # A jump given as an argument would show in the settings.
        if "-J" not in target and same_for_all_hosts(_CONSULTED | (self._home.keywords if self._home else set()), log):
            self._common = settings
        return settings

    def _options(self, settings: Settings) -> list[str]:
        options = [f"-o{keyword}={value}" for keyword, value in _OVERRIDES.items() if keyword in settings]
        for keyword, is_slow in _IS_SLOW.items():
            options += (f"-o{keyword}={','.join(sorted(v.split(','), key=is_slow))}" for v in settings.get(keyword, ()))
        return options + (self._home.options(settings) if self._home else [])

    def _proxy_command(self, route: str) -> str:
        with self._bastion_locks[route]:
            if route not in self._bastions:
                *options, host = self._share_bastion(route)
                words = [word.replace("%", "%%") for word in (*self._ssh, *options)]
                self._bastions[route] = shlex.join([*words, "-W", "[%h]:%p", host])
            return self._bastions[route]

    def _share_bastion(self, route: str) -> list[str]:
        """Arguments for ssh that ride on one connection to the route's last hop, or connect anew if that has gone."""
        before, _, last = route.rpartition(",")
        target = [*(["-J", before] if before else []), *_words(Destination.parse(last))]
        settings = self._settings(target)
        arguments = [*self._options(settings), *target]
        if "controlpath" in settings:  # the user shares it already
            return arguments
        # The master ends and removes its socket by itself, however pmux ends.
        folder = os.environ.get("XDG_RUNTIME_DIR") or os.path.expanduser("~/.ssh")
        socket = ["-S", f"{folder.replace('%', '%%')}/pmux-{os.urandom(6).hex()}"]
        master = ["-fN", "-oControlMaster=yes", f"-oControlPersist={_BASTION_IDLE_SECONDS}"]
        if self._ask([*master, *socket, *arguments], subprocess.DEVNULL) is None:
            return arguments
        return ["-oControlMaster=no", *socket, *arguments]

    def _ask(self, arguments: list[str], output: int) -> tuple[str, ...] | None:
        """Run ssh to its end, for its standard output and error. None if it fails."""
        if self._closed:
            return None
        with subprocess.Popen(
            [*self._ssh, *arguments], stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as process:
            self._helpers.add(process)
            printed = process.communicate()
        self._helpers.discard(process)
        return None if process.returncode else tuple(os.fsdecode(text or b"") for text in printed)

    def close(self) -> None:
        self._closed = True
        for process in list(self._helpers):
            process.kill()
        if self._home:
            self._home.close()


def _words(destination: Destination) -> list[str]:
    user, host, port = destination
    return [*(["-l", user] if user else []), *(["-p", port] if port else []), host]


def _is_abandoned(far: FarEnd) -> bool:
    poller = select.poll()
    poller.register(far.fd, select.POLLHUP)
    return bool(poller.poll(0))
