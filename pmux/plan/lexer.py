"""Cut shell text into the stages of its pipeline. Text that is not one pipeline stays in one piece."""

from pmux.errors import UsageError
from pmux.plan.words import METACHARACTERS, WordScanner
from pmux.worker.process.locales import is_locale_variable

_REDIRECTIONS = ("&>>", "<<<", "<<-", "&>", "<<", ">>", "<&", ">&", "<>", ">|", "<", ">")
_OPERATORS = (";;&", "&&", "||", "|&", ";;", ";&", "|", "&", ";", "\n", "(", ")")
_CLOSERS = {"{": "}", "if": "fi", "while": "done", "until": "done", "for": "done", "select": "done"}
_JOINERS = ("then", "else", "elif", "do")
_PREFIXES = ("!", "time", "coproc", "function")


class Simple:
    """A simple command. Positions are in the whole text."""

    def __init__(self, start: int, piped: bool) -> None:
        self.start = start
        self.piped = piped  # its standard input is the command before it
        self.assignments: list[str] = []
        self.words: list[str] = []
        self.redirections: list[tuple[str, str]] = []  # as in ("2>", "/dev/null")
        self.name_end = self.words_end = start

    @property
    def input_redirected(self) -> bool:
        return any(operator.startswith(("<", "0")) for operator, _ in self.redirections)


class Part:
    """One stage of a pipeline, or all of a text that cannot be cut."""

    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self.text = ""
        self.commands: list[Simple] = []  # those in compound commands too, but not those in `$(...)`
        self.braces: list[int] = []  # where each unquoted `{}` is
        self.compound = False

    @property
    def first(self) -> Simple | None:
        """The plain command that it begins with."""
        if self.commands and self.commands[0].start == self.start and self.commands[0].words:
            return self.commands[0]
        return None

    @property
    def only(self) -> Simple | None:
        """The plain command that is all of it."""
        return None if self.compound else self.first


def lex(text: str, find_braces: bool = False) -> list[Part]:
    if "\0" in text:
        raise UsageError("a command cannot hold a NUL byte")
    scanner = _Scanner(text, find_braces)
    reader = _ListReader(scanner)
    reader.read(nested=False)
    parts = reader.parts
    if not parts:
        raise UsageError("a command is empty")
    if reader.uncut:
        whole = Part(parts[0].start)
        whole.end = len(text)
        whole.compound = True
        if not reader.defines_function:
            whole.commands = [command for part in parts for command in part.commands]
        parts = [whole]
    for part in parts:
        part.text = text[part.start : part.end]
        part.braces = [at for at in scanner.braces if part.start <= at < part.end]
    return parts


class _Scanner(WordScanner):
    def skip_commands(self) -> None:
        _ListReader(self).read(nested=True)

    def skip_blanks(self) -> bool:
        """Move to the next token, and say whether there is one."""
        while self.sees(" ", "\t", "\\\n"):
            self.at += 2 if self.sees("\\") else 1
        if self.sees("#"):
            self.skip_line()
        return self.at < len(self.text)

    def skip_line(self) -> str:
        line = self.text[self.at :].partition("\n")[0]
        self.at += len(line)
        return line

    def operator(self, choices: tuple[str, ...]) -> str:
        found = "" if self.sees("<(", ">(") else next(filter(self.sees, choices), "")
        self.at += len(found)
        return found

    def redirection(self) -> str:
        start = self.at
        while self.sees(*"0123456789"):
            self.at += 1
        if not self.operator(_REDIRECTIONS) or (self.text[start].isdigit() and "&>" in self.since(start)):
            self.at = start
        return self.since(start)

    def since(self, start: int) -> str:
        return self.text[start : self.at]

    def skip_until(self, *ends: str) -> str:
        """Move past words and operators that are not commands, and past the first of `ends`."""
        while self.skip_blanks():
            start = self.at
            if not self.operator(tuple(METACHARACTERS)):
                self.word()
            if self.since(start) in ends:
                return self.since(start)
        raise self.error(f"a closing {ends[0]} is missing")


class _ListReader:
    """Reads one list of commands: the whole text, or the inside of one `$(...)`."""

    def __init__(self, scanner: _Scanner) -> None:
        self.scanner = scanner
        self.parts: list[Part] = []
        self.uncut = False
        self.defines_function = False  # then a name may no longer mean the program
        self.open: list[str] = []  # the words that must close the compound commands we are in
        self.command: Simple | None = None
        self.last_operator = "\n"  # empty once a command has followed it
        self.here_documents: list[tuple[str, bool]] = []

    def read(self, nested: bool) -> None:
        scanner = self.scanner
        while scanner.skip_blanks():
            if nested and not self.open and scanner.operator((")",)):
                return
            start = scanner.at
            if redirection := scanner.redirection():
                self._redirect(redirection, start)
            elif operator := scanner.operator(_OPERATORS):
                self._operator(operator, start)
            else:
                self._word(start)
        if nested or self.open:
            raise scanner.error(f"a closing {self.open[-1] if self.open else ')'} is missing")
        if self.last_operator in ("|", "|&", "&&", "||"):
            raise scanner.error(f"nothing follows {self.last_operator}")

    def _extend(self, start: int) -> Part:
        """The part that the token just read belongs to."""
        if self.last_operator and not self.open:
            self.uncut |= bool(self.parts) and self.last_operator != "|"
            self.parts.append(Part(start))
        self.last_operator = ""
        self.parts[-1].end = self.scanner.at
        return self.parts[-1]

    def _simple(self, start: int) -> Simple:
        piped = self.last_operator in ("|", "|&")
        part = self._extend(start)
        if self.command is None:
            self.command = Simple(start, piped)
            part.commands.append(self.command)
        return self.command

    def _compound(self, start: int, closer: str = "") -> None:
        self._extend(start).compound = True
        self.command = None
        if closer:
            self.open.append(closer)

    def _close(self, closer: str, start: int) -> None:
        if self.open[-1:] != [closer]:
            raise self.scanner.error(f"an unexpected {closer}")
        self._compound(start)
        self.open.pop()

    def _redirect(self, operator: str, start: int) -> None:
        scanner = self.scanner
        scanner.skip_blanks()
        target_start = scanner.at
        target = scanner.word()
        if scanner.at == target_start:
            raise scanner.error(f"nothing follows {operator}")
        if operator.lstrip("0123456789") in ("<<", "<<-"):
            self.uncut = True
            self.here_documents.append((target, operator.endswith("-")))
        self._simple(start).redirections.append((operator, target))

    def _operator(self, operator: str, start: int) -> None:
        scanner = self.scanner
        if operator == "(" and scanner.sees("("):
            scanner.skip_balanced("(", ")")
            self._compound(start)
        elif operator == "(":
            if self.command:
                self.uncut = self.defines_function = True
            self._compound(start, ")")
        elif operator == ")":
            self._close(")", start)
        elif operator == "\n":
            self._skip_here_documents()
            self.command = None
            self.last_operator = self.last_operator or operator
        elif operator in (";;", ";&", ";;&") and self.open[-1:] == ["esac"]:
            self._case_pattern(start)
        elif self.last_operator or operator in (";;", ";&", ";;&"):
            raise scanner.error(f"an unexpected {operator}")
        else:
            self.uncut |= operator == "&" and not self.open
            self.command = None
            self.last_operator = operator

    def _skip_here_documents(self) -> None:
        scanner = self.scanner
        for end, indented in self.here_documents:
            while scanner.at < len(scanner.text):
                line = scanner.skip_line()
                scanner.operator(("\n",))
                if (line.lstrip("\t") if indented else line) == end:
                    break
        self.here_documents.clear()

    def _case_pattern(self, start: int) -> None:
        if self.scanner.skip_until("esac", ")") == "esac":
            self._close("esac", start)
        else:
            self._compound(start)

    def _word(self, start: int) -> None:
        value = self.scanner.word()
        typed = self.scanner.since(start)
        if self.command is None and self._keyword(typed, start):
            return
        command = self._simple(start)
        name, equals, _ = typed.partition("=")
        if equals and command.words == ["env"] and is_locale_variable(name):
            command.words.clear()  # it does no more than the assignment would alone
        if equals and not command.words and name.rstrip("+").partition("[")[0].isidentifier():
            command.assignments.append(value)
            return
        if not command.words:
            command.name_end = self.scanner.at
        command.words.append(value)
        command.words_end = self.scanner.at

    def _keyword(self, word: str, start: int) -> bool:
        scanner = self.scanner
        if word in _CLOSERS:
            self._compound(start, _CLOSERS[word])
            if word in ("for", "select") and scanner.skip_blanks() and not scanner.sees("(("):
                scanner.word()
        elif word in ("}", "fi", "done", "esac"):
            self._close(word, start)
        elif word == "case":
            self._compound(start, "esac")
            scanner.skip_until("in")
            self._case_pattern(start)
        elif word == "[[":
            scanner.skip_until("]]")
            self._compound(start)
        elif word in _JOINERS:
            if not self.open:
                raise scanner.error(f"an unexpected {word}")
            self._compound(start)
        elif word in _PREFIXES:
            # These bear on a whole pipeline. `time` takes an option, and `function` a name.
            self.uncut |= not self.open
            self.defines_function |= word == "function"
            self._compound(start)
            if scanner.skip_blanks() and (word == "function" or scanner.sees("-p ")):
                scanner.word()
        else:
            return False
        return True
