"""The files and variables that a command names, and so may depend on.

Any word may be a file, unless it is plainly a pattern or a file that is written. Which of them exist is for
`worker/files/dependencies.py` to find on the host, so a name keeps its `~`, `$NAME`, `${NAME:-x}` and wildcards.
A backslash makes the next character plain. Any text is accepted, shell or not.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pmux.plan.braces import without_braces
from pmux.plan.wrappers import SHELLS, WRAPPERS

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$\{[^}]*\}"""
_TOKEN = rf"""#[^\n]*|(\d*(?:<<<|<<|[<>][>&|]?))|([|&;()\n])|((?:{_QUOTED}|[^\s|&;()<>'"\\])+)"""
_SUBSTITUTION = r"[$<]\(([^()]*)\)|`([^`]*)`"
_VARIABLE = r"""(?:\$(?!ENV[.[{])\{?[#!]?|\b(?:ENV|env)\.|\bprintenv\s+|
    (?:\b(?:ENVIRON|ENV|env|environ(?:\.get)?)|[gG]etenv)\s*[\[({]\s*\\?["']*)([A-Za-z_]\w*)"""
# Where bash takes a bare name for a variable, besides `((...))`: $[N], ${a:N}, ${a[N]}, let and [[ N -gt 1 ]].
_ARITHMETIC = r"""\$\[([^]]*)|\$\{\w+(?::(?![-=?+])|\[)([^}]*)|\blet\s([^;\n]*)|
    \b(\w+)\s+(?=-(?:eq|ne|[lg][te])\s)|\s?-(?:eq|ne|[lg][te])\s+(\w+)"""
_IMPORT = r"(?m)(?:^|;)\s*(?:from\s+([\w.]+)\s+)?import\s+([\w., ]+)"
_REFERENCE = r"\$\{[^}]*\}|\$\w+"
_OPENS = r"getline|system|[oO]pen|read_|readFile|File\.|load|require|include|import\s+\""
_STRING = r"""(>\s*)?(?:"([^"\n]*)"|'([^'\n]*)')(\s*,\s*(?:mode=)?["'][wa][bt+]?["'])?"""

_SHELLS = (*SHELLS, "eval")
_WRAPPERS = (*WRAPPERS, "!", "{", "if", "then", "else", "do")
_READ_NO_FILE = ("echo", "printf", "tr", "tee", "sponge", "touch", "rm", "mkdir", "logger")
_GREPS = r"(?:z|bz|xz|zstd)?[ef]?grep|rg"
_AWKS = r"[gmn]?awk"
_PYTHONS = r"(?:python|pypy)[\d.]*"
_LONGEST_NAME = 1024
_MOST_MEANINGS = 32  # of one word, whose variables the text itself sets


class Mentions(NamedTuple):
    files: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()


def in_text(text: str) -> Mentions:
    reader = _Reader()
    reader.text(text)
    return Mentions(reader.files(), _variables(text))


def in_argv(argv: Sequence[str]) -> Mentions:
    reader = _Reader()
    reader.command([_escaped(word) for word in argv])
    return Mentions(reader.files(), _variables(" ".join(argv)))


def in_code(code: str) -> Mentions:
    """For a program that is not shell, such as awk's or Python's."""
    reader = _Reader()
    reader.code(code)
    return Mentions(reader.files(), _variables(code))


def joined(several: Iterable[Mentions]) -> Mentions:
    return Mentions(*(tuple(sorted({name for names in kind for name in names})) for kind in zip(*several, strict=True)))


def with_functions(mentions: Mentions, environment: Mapping[str, str]) -> Mentions:
    """Adds the exported shell functions that are named, and all that they name in turn."""
    while functions := tuple({f"BASH_FUNC_{name}%%" for name in mentions.files}.intersection(environment)):
        if set(functions) <= set(mentions.variables):
            break
        mentions = joined([mentions, Mentions((), functions), *(in_text(environment[name]) for name in functions)])
    return mentions


def _variables(text: str) -> tuple[str, ...]:
    bare = re.findall(r"\b[A-Za-z_]\w*", " ".join(_arithmetic(text)), re.A)
    return tuple(sorted({*re.findall(_VARIABLE, text, re.X | re.A), *bare}))


def _arithmetic(text: str) -> Iterator[str]:
    yield from map("".join, re.findall(_ARITHMETIC, text, re.X))
    opened: list[int] = []
    for bracket in re.finditer(r"[()]", text):
        if bracket[0] == "(":
            opened.append(bracket.start())
        elif opened and text.startswith("((", start := opened.pop()):
            yield text[start : bracket.start()]


def _module_files(module: str) -> Iterator[str]:
    """Those that Python may run for it, if it is the user's own."""
    parts = [part for part in module.split(".") if part.isidentifier()]
    for depth in range(1, len(parts) + 1):
        path = "/".join(parts[:depth])
        yield from (f"{path}.py", f"{path}/*.py")


def _escaped(text: str) -> str:
    return re.sub(r"[\\$~*?[{]", r"\\\g<0>", text)


def _plain(name: str) -> str:
    return re.sub(r"(?s)\\(.)", r"\1", name)


def _unquoted(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == "$":
        return text.replace('"', "").replace("'", "")
    if text[0] == "'":
        return _escaped(text[1:-1])
    if text[0] == "\\":
        return _escaped(text[1].strip("\n"))
    pieces = re.findall(rf'(?s)({_REFERENCE})|\\([$`"\\])|(.)', text[1:-1])
    return "".join(
        re.sub(r"^\$(\w+)", r"${\1}", reference) or _escaped(quoted + char) for reference, quoted, char in pieces
    )


def _only_prepares(words: list[str]) -> bool:
    """Whether the next word is a program's name, as it is after `env A=b nice -n 5`."""
    return all(word in _WRAPPERS or re.match(r"-|\d|\w+=", word) for word in words)


class _Reader:
    def __init__(self) -> None:
        self.read: set[str] = set()
        self.written: set[str] = set()
        self.seen: set[str] = set()  # texts given to an inner shell
        self.folders: set[str] = set()  # that `cd` enters
        self.values: dict[str, set[str]] = {}

    def files(self) -> tuple[str, ...]:
        def meanings(names: Iterable[str]) -> set[str]:
            return {meaning for name in names for meaning in self._meanings(name)}

        assigned = meanings(value for values in self.values.values() for value in values)
        names = meanings(self.read) | (assigned - meanings(self.written))
        names |= {f"{folder}/{name}" for folder in meanings(self.folders) for name in names if name[:1] not in "/~"}
        return tuple(sorted(name for name in names if 0 < len(name) <= _LONGEST_NAME and "\0" not in name))

    def _meanings(self, name: str) -> list[str]:
        found = [name]
        for known in found:
            for use in re.finditer(r"(?<!\\)\$(?:\{(\w+)[^}]*\}|(\w+))", known):
                for value in sorted(self.values.get(use[1] or use[2], ())):
                    meaning = known[: use.start()] + value + known[use.end() :]
                    if meaning not in found and len(found) < _MOST_MEANINGS:
                        found.append(meaning)
        return found

    def text(self, text: str) -> None:
        for inner in re.finditer(_SUBSTITUTION, text):
            self.text(inner[1] or inner[2] or "")
        words: list[str] = []
        redirection = ""
        for operator, separator, typed in re.findall(_TOKEN, text + "\n", re.S):
            word = re.sub(_QUOTED, _unquoted, typed, flags=re.S)
            if separator:
                self.command(words)
                words = []
            elif typed and not redirection:
                words += without_braces(word) if typed != "\\\n" else []
            elif typed and "<<" not in redirection:
                (self.written if ">" in redirection else self.read).add(word)
            redirection = operator

    def command(self, words: list[str]) -> None:
        shell = False
        for at, word in enumerate(words):
            program, rest = word.rpartition("/")[2], words[at + 1 :]
            if assignment := re.fullmatch(r"(?s)([A-Za-z_]\w*)=(.*)", word):
                self.values.setdefault(assignment[1], set()).add(assignment[2])
                continue
            if (shell or words[at - 1] == "-S") and re.search(r"[\s$<]", word):
                self.read.add(word)
                self._nested(_plain(word))
            else:
                self._argument(word)
            shell |= program in _SHELLS
            if re.fullmatch(_PYTHONS, program) and (module := re.search(r"(?:^| )-[a-zA-Z]*?m ?(\S+)", " ".join(rest))):
                self.read.update(_module_files(module[1]))
            if program == "cd":
                self.folders.update(rest)
            elif _only_prepares(words[:at]) and self._known(word, rest):
                return

    def _known(self, program: str, words: list[str]) -> bool:
        if program in _READ_NO_FILE:
            self.written.update(words)
        elif re.fullmatch(_GREPS, program):
            self._filter(words, "ef", "ABCDdm")
        elif program == "sed":
            self.read.update(re.findall(r"(?m)(?<![a-zA-Z])[rR] +(.+)$", "\n".join(words)))
            self._filter(words, "ef", "l")
        elif re.fullmatch(_AWKS, program):
            self._awk(words)
        else:
            return False
        return True

    def _nested(self, text: str) -> None:
        if text not in self.seen:
            self.seen.add(text)
            self.text(text)

    def _argument(self, word: str) -> None:
        self.read.add(word)
        if word.startswith("-") and not word.startswith("--"):
            letters = len(word) - len(word[1:].lstrip("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"))
            self.read.update(word[start:] for start in range(2, min(letters, 8) + 1))
        self.read.update((word.partition("=")[2], word.removeprefix("@")))
        self.code(_plain(word))

    def _filter(self, words: list[str], giving: str, valued: str) -> None:
        """The first operand is the pattern, unless one of the options in `giving` gave it."""
        operands: list[str] = []
        given = False
        remaining = iter(words)
        for word in remaining:
            long = re.fullmatch(r"(?s)--(file|regexp|expression)(?:=(.*))?", word)
            if option := long or re.fullmatch(rf"(?s)-[a-zA-Z]*?([{giving}{valued}])(.*)", word):
                value = option[2] or next(remaining, "")
                given |= option[1] not in valued
                if option[1] in ("f", "file"):
                    self.read.add(value)
            elif word == "--":
                operands += remaining
            elif not word.startswith("-"):
                operands.append(word)
        self.read.update(operands if given else operands[1:])

    def _awk(self, words: list[str]) -> None:
        """A value given to a variable is a file's name only to a program that may open one."""
        may_open = any(word.startswith(("-f", "--file", "-E", "-i")) or re.search(_OPENS, word) for word in words)
        for word in words:
            if may_open or "=" not in word:
                self._argument(word)

    def code(self, code: str) -> None:
        """The modules that it imports, and the strings of a program that opens files or runs commands."""
        for package, names in re.findall(_IMPORT, code):
            for name in re.findall(r"(?:^|,) *([\w.]+)", names):
                self.read.update(_module_files(f"{package}.{name}"))
        if re.search(_OPENS, code) or re.search(r'\|&?\s*"', code):
            for redirected, double, single, mode in re.findall(_STRING, code):
                if (string := double or single) and not redirected and not mode:
                    self.read.add(_escaped(string))
                    self.read.update(re.findall(r"[\w./+-]+", string) if " " in string else ())
