"""Turn a sed script that treats each line alone into passes over whole blocks."""

import os
import re
from collections.abc import Sequence

from pmux.plan.languages.regex_syntax import Unsupported
from pmux.plan.languages.regexes import Need, translate
from pmux.plan.languages.sed import Command
from pmux.plan.traits import Charset
from pmux.worker.wire.steps import Edit, Keep, Regex, Sed, Substitute, Translate, Where

_CONTROLS = {"t": "\t", "r": "\r", "n": "\n"}
# A bracket expression, an escape or a character.
_PATTERN_TOKEN = r"(?s)\[\^?\]?(?:\[:\w+:\]|[^]])*\]|\\?."


def compile_script(script: Sequence[Command], quiet: bool, extended: bool, charset: Charset) -> Sed | None:
    compiler = _Compiler("E" if extended else "G", charset)
    try:
        edits = compiler.printed(script) if quiet else compiler.edits(script)
    except Unsupported:
        return None
    # Once a line has a newline in it, the passes after would take it for two.
    if any(map(_adds_lines, edits[:-1])):
        return None
    return Sed(tuple(edits))


def _adds_lines(edit: Edit) -> bool:
    if isinstance(edit, Translate):
        return edit.table.count(b"\n") > 1
    return isinstance(edit, Substitute) and b"\n" in edit.template


class _Compiler:
    def __init__(self, syntax: str, charset: Charset) -> None:
        self._syntax = syntax
        self._charset = charset

    def printed(self, script: Sequence[Command]) -> list[Edit]:
        """Under -n, where only the last command may print."""
        if not script:
            raise Unsupported
        last = script[-1]
        edits = [*self.edits(script[:-1]), *self._address(last)]
        if last.name == "{":
            return edits + self.printed(last.body)
        if last.name == "s" and "p" in last.flags:
            silent = last._replace(flags=last.flags.replace("p", "", 1))
            return [*edits, self._substitute(silent)._replace(drops_others=True)]
        if last.name != "p":
            raise Unsupported
        return edits

    def edits(self, script: Sequence[Command]) -> list[Edit]:
        """For commands that print nothing."""
        edits: list[Edit] = []
        for command in script:
            address = self._address(command)
            if command.name == "d" and address:
                edits.append(address[0]._replace(invert=not address[0].invert))
            elif not address:
                edits += self._action(command)
            else:
                action = self._action(command)
                changes = [
                    edit for edit in action if isinstance(edit, Substitute | Translate) and not _adds_lines(edit)
                ]
                if len(changes) < len(action):
                    raise Unsupported
                edits.append(Where(address[0], tuple(changes)))
        return edits

    def _action(self, command: Command) -> list[Edit]:
        if command.name == "{":
            return self.edits(command.body)
        if command.name not in "sy":
            raise Unsupported
        return [self._substitute(command) if command.name == "s" else _transliterate(command)]

    def _address(self, command: Command) -> list[Keep]:
        if not command.addresses and not command.negated:
            return []
        if len(command.addresses) != 1 or command.addresses[0].flags not in ("", "I"):
            raise Unsupported
        pattern, flags = command.addresses[0]
        return [Keep(self._regex(pattern or "", "/", "lines", bool(flags)), command.negated)]

    def _substitute(self, command: Command) -> Substitute:
        flags, pattern, delimiter = command.flags.lower(), command.pattern, command.delimiter
        if flags not in ("", "g", "i", "gi", "ig", "1"):
            raise Unsupported
        if not pattern and command.addresses and not command.addresses[0].flags and "i" not in flags:
            pattern, delimiter = command.addresses[0].regex or "", "/"
        tokens = re.findall(r"(?s)\\?.", command.replacement)
        highest = max((int(token[1]) for token in tokens if re.fullmatch(r"\\[0-9]", token)), default=0)
        regex = self._regex(pattern, delimiter, "groups" if highest else "match", "i" in flags)
        template = os.fsencode("".join(_in_template(token, command.delimiter) for token in tokens))
        is_unsettled = "g" in flags and regex.may_be_empty and not regex.once and template
        if highest > regex.groups or is_unsettled:
            raise Unsupported
        return Substitute(regex, template, "g" in flags)

    def _regex(self, pattern: str, delimiter: str, need: Need, ignore_case: bool) -> Regex:
        text = "".join(_in_pattern(token, delimiter) for token in re.findall(_PATTERN_TOKEN, pattern))
        regex = translate([text], self._syntax, self._charset, need, ignore_case, doubts=True)
        if regex is None:
            raise Unsupported
        return regex


def _in_pattern(token: str, delimiter: str) -> str:
    if token.startswith("["):
        token = token.replace(r"\t", "\t").replace(r"\r", "\r")
        if "\\" in token:  # versions of sed differ on it
            raise Unsupported
        return token
    if token == "\\" + delimiter:
        if delimiter in "|+":  # and on whether it is then an operator
            raise Unsupported
        return delimiter
    return _CONTROLS.get(token[1:], token)


def _in_template(token: str, delimiter: str) -> str:
    if token == "&" or re.fullmatch(r"\\[0-9]", token):
        return f"${{{token[1:] or 0}}}"
    return _character(token, delimiter + "&.\"'[]()$ -").replace("$", "$$")


def _character(token: str, escapable: str) -> str:
    if len(token) > 1 and token[1] not in (*_CONTROLS, "\\", *escapable):
        raise Unsupported
    return _CONTROLS.get(token[1:], token[-1])


def _transliterate(command: Command) -> Translate:
    old, new = (
        "".join(_character(token, command.delimiter) for token in re.findall(r"(?s)\\?.", text))
        for text in (command.pattern, command.replacement)
    )
    if command.flags or not (old + new).isascii() or "\n" in old or not len(new) == len(old) == len(set(old)):
        raise Unsupported
    return Translate(bytes.maketrans(old.encode(), new.encode()))
