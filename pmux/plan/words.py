"""Bash words: where each one ends, and its value when that can be known without running anything."""

from pmux.errors import UsageError
from pmux.worker.wire.steps import INPUT, LABEL

UNKNOWN = "\0unknown"  # in a word's value: whatever the shell will expand here
METACHARACTERS = " \t\n|&;()<>"

_ESCAPES = dict(zip("abefnrtv\\'\"", "\a\b\x1b\f\n\r\t\v\\'\"", strict=True))
_IN_SCRIPTS = {INPUT: '"$PMUX_INPUT"', LABEL: '"$PMUX_FILE"'}


def quote(word: str) -> str:
    """Bash text for one word of an argument list."""
    for stand_in, variable in _IN_SCRIPTS.items():
        if stand_in in word:
            return variable.join(piece and quote(piece) for piece in word.split(stand_in))
    if word and word.isascii() and all(char.isalnum() or char in "%+,-./:=@_" for char in word):
        return word
    return "'" + word.replace("'", "'\\''") + "'"


def join(words: tuple[str, ...]) -> str:
    return " ".join(map(quote, words))


class WordScanner:
    """A cursor over shell text. A subclass supplies the grammar of the commands inside `$(...)`."""

    def __init__(self, text: str, find_braces: bool) -> None:
        self.text = text
        self.at = 0
        self.find_braces = find_braces
        self.braces: list[int] = []  # where each unquoted `{}` is

    def skip_commands(self) -> None:
        """Move past a list of commands and the `)` that closes it."""
        raise NotImplementedError

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{problem} in the command: {self.text}")

    def sees(self, *choices: str) -> bool:
        return self.text.startswith(choices, self.at)

    def take(self, closer: str) -> str:
        """The next character of a construct that `closer` has yet to end."""
        if self.at >= len(self.text):
            raise self.error(f"a closing {closer} is missing")
        self.at += 1
        return self.text[self.at - 1]

    def word(self) -> str:
        start = self.at
        value = ""
        bare = ""  # the unquoted characters, which alone can make a glob or a brace expansion
        while self.at < len(self.text):
            char = self.text[self.at]
            if self.sees("<(", ">(") or (char == "(" and value.endswith("=")):
                self.at = self.text.index("(", self.at) + 1
                self.skip_commands()
                value += UNKNOWN
            elif char in METACHARACTERS:
                break
            elif self.find_braces and self.sees("{}"):
                self.braces.append(self.at)
                self.at += 2
                value += INPUT
            elif char in "\\'\"$`":
                value += self._quoted()
            else:
                tilde = char == "~" and (self.at == start or bare.endswith(("=", ":")))
                value += UNKNOWN if tilde else char
                bare += char
                self.at += 1
        return value + UNKNOWN if _may_expand(bare) else value

    def skip_balanced(self, opener: str, closer: str) -> None:
        """Move past the `closer` that matches an `opener` already read."""
        depth = 1
        while depth:
            if self.sees("\\", "'", '"', "$", "`"):
                self._quoted()
            else:
                char = self.take(closer)
                depth += (char == opener) - (char == closer)

    def _quoted(self) -> str:
        char = self.take("")
        if char == "\\":
            return self.take("").replace("\n", "") if self.at < len(self.text) else char
        if char == "'":
            start = self.at
            while self.take("'") != "'":
                pass
            return self.text[start : self.at - 1]
        if char == '"':
            return self._double_quoted()
        if char == "$" and self.sees("'"):
            return self._ansi_quoted()
        if char == "$" and self.sees('"'):
            return UNKNOWN
        return self._expansion(char)

    def _double_quoted(self) -> str:
        value = ""
        while (char := self.take('"')) != '"':
            if char == "\\" and self.sees("$", "`", '"', "\\", "\n"):
                value += self.take('"').replace("\n", "")
            else:
                value += self._expansion(char) if char in "$`" else char
        return value

    def _ansi_quoted(self) -> str:
        self.at += 1
        value = ""
        while (char := self.take("'")) != "'":
            value += _ESCAPES.get(self.take("'"), UNKNOWN) if char == "\\" else char
        return value

    def _expansion(self, char: str) -> str:
        following = self.text[self.at : self.at + 1]
        if char == "`":
            self._skip_backquoted()
        elif self.sees("(("):
            self.at += 1
            self.skip_balanced("(", ")")
        elif following == "(":
            self.at += 1
            self.skip_commands()
        elif following == "{":
            self.at += 1
            self.skip_balanced("", "}")
        elif following == "[":
            self.at += 1
            self.skip_balanced("[", "]")
        elif following and following in "$@*#?-!":
            self.at += 1
        elif not (following.isalnum() or following == "_" or self.sees("\\\n")):
            return "$"
        return UNKNOWN

    def _skip_backquoted(self) -> None:
        inside = ""  # the open quote
        while (char := self.take("`")) != "`":
            if char == "\\":
                self.take("`")
            elif char in "'\"" and inside in ("", char):
                inside = "" if inside else char
            elif char == "{" and self.sees("}") and self.find_braces and not inside:
                self.braces.append(self.at - 1)


def _may_expand(bare: str) -> bool:
    in_braces = bare.partition("{")[2].rpartition("}")[0]
    return "*" in bare or "?" in bare or "[" in bare or "," in in_braces or ".." in in_braces
