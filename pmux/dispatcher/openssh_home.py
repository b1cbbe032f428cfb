"""OpenSSH takes `~` from the password file. Where $HOME differs and has its own .ssh, pmux has it read both."""

import contextlib
import glob
import os
import pwd
import re

from pmux.dispatcher.openssh_settings import Settings

SYSTEM_FOLDER = "/etc/ssh"


class OtherHome:
    keywords = frozenset({"identityfile", "certificatefile", "userknownhostsfile"})

    @classmethod
    def find(cls) -> "OtherHome | None":
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError, KeyError):
            home, account = os.environ["HOME"], pwd.getpwuid(os.getuid()).pw_dir
            # Under `sudo -E`, $HOME is another user's.
            if os.path.realpath(home) != os.path.realpath(account) and os.stat(f"{home}/.ssh").st_uid == os.getuid():
                return cls(os.path.abspath(home), account)
        return None

    def __init__(self, home: str, account: str) -> None:
        import tempfile

        self._home = home
        self._account = account.rstrip("/")
        files = (f"{home}/.ssh/config", f"{account}/.ssh/config", f"{SYSTEM_FOLDER}/ssh_config")
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._file.write(os.fsencode("".join(f"Include {_quoted(glob.escape(file))}\n" for file in files)))
        self.config = f"/proc/{os.readlink('/proc/self')}/fd/{self._file.fileno()}"

    def options(self, settings: Settings) -> list[str]:
        """Each key or known_hosts file that ssh would seek in the account's home is sought in $HOME first."""
        options: list[str] = []
        for keyword in ("identityfile", "certificatefile"):
            if (paths := self._with_twins(settings.get(keyword, []))) != settings.get(keyword, []):
                options += (f"-o{keyword}={_quoted(path)}" for path in paths)
        for value in settings.get("userknownhostsfile", []):
            known = re.split(r" (?=/)", value)  # ssh does not quote them
            if (paths := self._with_twins(known)) != known:
                options.append(f"-ouserknownhostsfile={' '.join(map(_quoted, paths))}")
        return options

    def _with_twins(self, paths: list[str]) -> list[str]:
        tops = ("~/", "%d/", f"{self._account}/")
        twins = (f"{self._home}/{path[len(top) :]}" for path in paths for top in tops if path.startswith(top))
        return [*(twin for twin in twins if os.path.exists(twin) or os.path.exists(f"{twin}.pub")), *paths]

    def close(self) -> None:
        self._file.close()


def _quoted(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'
