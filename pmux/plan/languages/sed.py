"""sed scripts as trees. Only commands with no effect beyond the output are read."""

from typing import NamedTuple

_DIGITS = "0123456789"


class Unreadable(Exception):
    pass


class Address(NamedTuple):
    regex: str | None  # as typed; None for a place, such as a line's number
    flags: str = ""


class Command(NamedTuple):
    name: str
    addresses: tuple[Address, ...] = ()
    negated: bool = False
    body: tuple["Command", ...] = ()  # of `{`
    # Of `s` and `y`, as typed:
    delimiter: str = ""
    pattern: str = ""
    replacement: str = ""
    flags: str = ""


class Parser:
    def __init__(self, text: str) -> None:
        self._rest = text
        self.quits = False  # as far as it has read

    def parse(self, depth: int = 0) -> tuple[Command, ...]:
        commands = []
        self._skip(" \t\n;")
        while self._rest[:1] not in ("", "}"):
            commands.append(self._command(depth))
            self._skip(" \t\n;")
        if bool(self._rest) != bool(depth):
            raise Unreadable
        self._rest = self._rest[1:]
        return tuple(commands)

    def _skip(self, chars: str) -> str:
        before, self._rest = self._rest, self._rest.lstrip(chars)
        return before[: len(before) - len(self._rest)]

    def _take(self) -> str:
        if not self._rest:
            raise Unreadable
        char, self._rest = self._rest[0], self._rest[1:]
        return char

    def _command(self, depth: int) -> Command:
        addresses = self._address()
        if self._skip(","):
            addresses = (*(addresses or [Address(None)]), *(self._address() or [Address(None)]))
        negations = self._skip(" \t!").count("!")
        command = Command(self._take(), addresses, negations > 0)
        self.quits |= command.name in "qQ"
        if negations > 1 or depth > 20:
            raise Unreadable
        if command.name == "{":
            command = command._replace(body=self.parse(depth + 1))
        elif command.name in "sy":
            delimiter = self._take()
            if delimiter not in "/|,:#@!%_~;=+":
                raise Unreadable
            pattern = self._delimited(delimiter, is_regex=command.name == "s")
            replacement = self._delimited(delimiter, is_regex=False)
            flags = self._skip("gpiImM" + _DIGITS)
            command = command._replace(delimiter=delimiter, pattern=pattern, replacement=replacement, flags=flags)
        elif command.name not in "dp=DGHNPQghnqx":
            raise Unreadable
        self._skip(" \t")
        if self._rest[:1] not in ("", ";", "\n", "}"):
            raise Unreadable
        return command

    def _address(self) -> tuple[Address, ...]:
        if self._skip(_DIGITS + "$~+"):
            return (Address(None),)
        if self._rest.startswith("/"):
            return (Address(self._delimited(self._take(), is_regex=True), self._skip("IM")),)
        return ()

    def _delimited(self, delimiter: str, is_regex: bool) -> str:
        text = ""
        while (char := self._take()) != delimiter:
            if char == "\n":
                raise Unreadable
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
            raise Unreadable
        return text + char
