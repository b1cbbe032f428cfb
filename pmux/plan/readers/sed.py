"""sed, as far as telling whether a script has side effects and whether it remembers earlier lines."""

from collections.abc import Sequence

from pmux.plan.options import Arguments
from pmux.plan.traits import FILTER, KNOWN_FILTER, Charset, Traits

_LONG = {
    "quiet": "n",
    "silent": "n",
    "regexp-extended": "E",
    "expression=": "e",
    "file=": "f",
    "in-place?": "i",
    "unbuffered": "u",
}
_DIGITS = "0123456789"


class _Unreadable(Exception):
    pass


def read(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = Arguments(args, "nEre:f:iu", _LONG)
    scripts, files = arguments.values("e"), tuple(arguments.operands)
    if not arguments.keys & {"e", "f"}:
        scripts, files = list(files[:1]), files[1:]
    if "i" in arguments.keys or any(arg.startswith("--i") for arg in args):
        return Traits(files=files, why="it edits the file in place")
    if not arguments.understood or "f" in arguments.keys or not scripts:
        return FILTER._replace(files=files)
    script = _Script("\n".join(scripts))
    try:
        script.read()
    except _Unreadable:
        return FILTER._replace(files=files, stops=script.quits, why="pmux does not read all of its script")
    why = "its script depends on a line's place or on other lines"
    return KNOWN_FILTER._replace(files=files, by_line=script.by_line, stops=script.quits, why=why)


class _Script:
    def __init__(self, text: str) -> None:
        self.rest = text
        self.by_line = True
        self.quits = False

    def read(self) -> None:
        while self._skip(" \t\n;}") or self.rest:
            if self.rest:
                self._command()

    def _skip(self, chars: str) -> bool:
        before, self.rest = self.rest, self.rest.lstrip(chars)
        return len(before) != len(self.rest)

    def _take(self) -> str:
        if not self.rest:
            raise _Unreadable
        char, self.rest = self.rest[0], self.rest[1:]
        return char

    def _command(self) -> None:
        has_regex = self._address()
        if self._skip(","):
            self.by_line = False
            self._address()
        self._skip(" \t!")
        command = self._take()
        if command == "{":
            return
        if command in "sy":
            delimiter = self._take()
            if delimiter not in "/|,:#@!%_~;=+":
                raise _Unreadable
            # An empty regex means the last one used, which may have been on an earlier line.
            if not self._delimited(delimiter, is_regex=command == "s") and not has_regex:
                self.by_line = False
            self._delimited(delimiter, is_regex=False)
            self._skip("gpiImM" + _DIGITS)
        elif command in "=DGHNPQghnqx":
            self.by_line = False
            self.quits |= command in "qQ"
        elif command not in "dp":
            raise _Unreadable
        self._skip(" \t")
        if self.rest[:1] not in ("", ";", "\n", "}"):
            raise _Unreadable

    def _address(self) -> bool:
        """Move past an address, if there is one, and say whether it is a regex."""
        if self._skip(_DIGITS + "$~+"):
            self.by_line = False
        elif self.rest.startswith("/"):
            self.by_line &= bool(self._delimited(self._take(), is_regex=True))
            self._skip("IM")
            return True
        return False

    def _delimited(self, delimiter: str, is_regex: bool) -> str:
        text = ""
        while (char := self._take()) != delimiter:
            if char == "\n":
                raise _Unreadable
            text += char + self._take() if char == "\\" else char
            if char == "[" and is_regex:
                text += self._bracket(delimiter)
        return text

    def _bracket(self, delimiter: str) -> str:
        text = ""
        while (char := self._take()) != "]" or text in ("", "^") or text.count("[:") > text.count(":]"):
            text += char
        # Versions of sed disagree on whether a delimiter in brackets ends the regex. The slash is settled.
        if "[." in text or "[=" in text or (delimiter != "/" and delimiter in text):
            raise _Unreadable
        return text + char
