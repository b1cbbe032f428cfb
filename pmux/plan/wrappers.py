"""Commands that only run another, such as `timeout 60 sort` and `bash -c 'sort | uniq'`."""

import os
import re
from collections.abc import Sequence

SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
# For each: its options that take a value, and how many operands come before the command.
WRAPPERS = {
    "busybox": ("", 0),
    "chrt": ("", 1),
    "command": ("", 0),
    "env": ("-u --unset -C --chdir", 0),
    "exec": ("-a", 0),
    "ionice": ("-c --class -n --classdata", 0),
    "nice": ("-n --adjustment", 0),
    "nohup": ("", 0),
    "setsid": ("", 0),
    "stdbuf": ("-i --input -o --output -e --error", 0),
    "sudo": ("-u --user -g --group", 0),
    "taskset": ("", 1),
    "time": ("-f --format -o --output", 0),
    "timeout": ("-k --kill-after -s --signal", 1),
}


def unwrapped(words: Sequence[str]) -> list[str]:
    """The words of the command that runs in the end."""
    rest = list(words)
    while rest and (name := os.path.basename(rest[0])) in WRAPPERS:
        valued, operands = WRAPPERS[name]
        del rest[0]
        while rest and re.match(r"-|\w+=", rest[0]):
            option = rest.pop(0)
            if name == "env" and (split := re.fullmatch(r"(?s)(?:-[iv]*S|--split-string=?)(.*)", option)):
                return ["eval", "env", split[1], *rest]
            del rest[: option in valued.split()]
        del rest[:operands]
    return rest


def shell_text(words: Sequence[str]) -> str:
    """What `eval` or a shell's `-c` is given to run; empty for any other command."""
    name = os.path.basename(words[0]) if words else ""
    if name == "eval":
        return " ".join(words[1:])
    remaining = iter(words[1:] if name in SHELLS else ())
    has_text = False
    for word in remaining:
        if not word.startswith(("-", "+")):
            return word if has_text else ""
        if not word.startswith("--"):
            has_text |= "c" in word
            if "o" in word.lower():
                next(remaining, "")
    return ""
