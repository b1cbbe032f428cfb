"""Stages: the parts of a pipeline, each with what is known of it and the steps that carry it out."""

from collections.abc import Sequence
from typing import NamedTuple

from pmux.plan.lexer import Part, Simple, lex
from pmux.plan.locales import read_locale
from pmux.plan.model import Facts, Request
from pmux.plan.table import SHELL_BUILTINS, TABLE, describe
from pmux.plan.traits import KNOWN_FILTER, Traits
from pmux.plan.words import UNKNOWN, join, quote
from pmux.worker.process.locales import is_locale_variable
from pmux.worker.wire.steps import INPUT, Command, Step

_SYSTEM_FOLDERS = ("/bin", "/usr/bin")
_QUIET = [("2>", "/dev/null")]


class Stage(NamedTuple):
    text: str  # as typed; in round brackets for a stage that the planner adds
    steps: tuple[Step, ...]
    traits: Traits
    note: str = ""  # for `--explain`, if it does not simply run as typed

    @property
    def pure(self) -> bool:
        """It has no side effects, and gives the same on every host."""
        return self.traits.known and not self.traits.local


def added(text: str, note: str, *steps: Step, by_line: bool = False) -> Stage:
    """A stage of the planner's own."""
    return Stage(f"({text})", steps, KNOWN_FILTER._replace(by_line=by_line, keeps_lines=by_line), note)


def system_command(*argv: str) -> Command:
    """A program that the planner runs for its own ends."""
    return Command(join(argv), f"LC_ALL=C {join(argv)}", argv, known=True, bytewise=True)


def sort_like(sort: Stage, *options: str) -> Command:
    """A sort of the planner's own, in the locale of one of the user's."""
    command, (typed,) = system_command("sort", *options), sort.steps
    if sort.traits.bytewise or not isinstance(typed, Command):
        return command
    script = _assigning(dict(typed.variables)) + command.text
    return typed._replace(text=command.text, script=script, argv=command.argv, ok=command.ok)


def _assigning(variables: dict[str, str]) -> str:
    return "".join(f"{name}={quote(value)} " for name, value in variables.items())


def needs_locale(stage: Stage) -> bool:
    """Whether it may fail on a host that lacks its locale."""
    return bool(stage.traits.locales) and stage.traits.alike_on != "anything"


def steps_of(stages: Sequence[Stage]) -> tuple[Step, ...]:
    return tuple(
        step._replace(by_line=True)
        if isinstance(step, Command) and stage.traits.by_line and not step.squeezes_newlines
        else step
        for stage in stages
        for step in stage.steps
    )


class StageReader:
    """Makes the stages of one job, and notes which programs it took to be the standard ones."""

    def __init__(self, request: Request, facts: Facts, optimize: bool) -> None:
        self.request = request
        self.facts = facts
        self.optimize = optimize
        self.trusted: set[str] = set()
        self._locale = read_locale(facts.locale, facts.look_up)

    def stages(self, text: str) -> list[Stage]:
        return [self.stage(part) for part in lex(text)]

    def stage(self, part: Part, options: tuple[str, ...] = (), operands: tuple[str, ...] = ()) -> Stage:
        """`options` go after the name of its first command, and `operands` after the last argument."""
        traits = self.part_traits(part)
        edits = [(at, at + 2, quote(INPUT)) for at in part.braces]
        argv: tuple[str, ...] = ()
        for simple in part.commands:
            before: tuple[str, ...] = ("-a",) if self.traits(simple).hides_binary else ()
            after: tuple[str, ...] = ()
            if simple is part.first:
                before, after = (*before, *options), operands
            for at, words in ((simple.name_end, before), (simple.words_end, after)):
                if words:
                    edits.append((at, at, " " + join(words)))
            if simple is part.only and not self._needs_shell(simple, traits):
                argv = (simple.words[0], *before, *simple.words[1:], *after)
        variables = _locale_settings(part.only) if part.only and traits.known else None
        command = Command(
            text=part.text,
            script=_edited(part, edits),
            argv=argv,
            ok=frozenset({0, 1} if traits.no_match_status else {0}) | self.request.ok_exit,
            no_match=int(traits.no_match_status),
            known=traits.known,
            finds_lines=self.optimize and traits.finds_lines,
            variables=tuple((variables or {}).items()),
            bytewise=self.optimize and bool(argv) and traits.bytewise,
            builtin=traits.builtin if self.optimize else None,
            locales=traits.locales,
            alike_on=traits.alike_on,
        )
        return Stage(part.text, (command,), traits)

    def with_arguments(self, part: Part, args: tuple[str, ...]) -> Part:
        """A known command, with other arguments in place of its own."""
        (simple,) = part.commands
        quiet = " 2>/dev/null" if simple.redirections else ""
        return lex(_assigning(_locale_settings(simple) or {}) + join((simple.words[0], *args)) + quiet)[0]

    def part_traits(self, part: Part) -> Traits:
        if part.only:
            return self.traits(part.only)
        return Traits(why="it is a list or a compound command, which bash runs as one")

    def traits(self, simple: Simple) -> Traits:
        if not simple.words:
            return Traits()
        args = simple.words[1:]
        name = self._program(simple.words[0])
        settings = _locale_settings(simple)
        locale = read_locale({**self.facts.locale, **settings}, self.facts.look_up) if settings else self._locale
        traits = describe(name, args, locale)
        if not name and simple.words[0] in TABLE:
            name, why = simple.words[0], f"this {simple.words[0]} is not the system's own"
            if not self.facts.is_namesake(name):
                return traits._replace(why=why)
            traits = describe(name, args, locale).opaque(why)._replace(may_write=True)
            # It may lack GNU's --label.
            return traits._replace(takes="copy", takes_label=False) if traits.takes_label else traits
        if settings is None:
            traits = traits.opaque("it sets variables")
        if UNKNOWN in "".join(args) or "".join(args).count(INPUT) > traits.files.count(INPUT):
            traits = traits.opaque("the shell expands its arguments")
            # They could turn out to be `-i` or `-o FILE`.
            traits = traits._replace(may_write=traits.may_write or traits.takes == "filter")
        if simple.redirections not in ([], _QUIET):
            return traits.opaque("it has a redirection")._replace(may_write=True)
        if traits.files and traits.known:
            local = traits.local or not set(traits.files) <= {INPUT, "-"}
            return traits.opaque("it names its own input")._replace(known=True, local=local)
        return traits

    def _program(self, word: str) -> str:
        """The entry of the table that this word surely means; empty if none."""
        folder, _, name = word.rpartition("/")
        if name not in TABLE:
            return ""
        if "/" in word:
            return name if folder in _SYSTEM_FOLDERS else ""
        if name in SHELL_BUILTINS:
            return name
        if self.facts.is_standard(name):
            self.trusted.add(name)
            return name
        return name if name in self.request.vouched else ""

    def _needs_shell(self, simple: Simple, traits: Traits) -> bool:
        # `Command.variables` has the assignments of a known command.
        sets_variables = simple.assignments and not (self.optimize and traits.known)
        return bool(
            sets_variables
            or simple.redirections
            or simple.words[0] in SHELL_BUILTINS
            or not simple.words[0]
            or UNKNOWN in "".join(simple.words)
        )


def _locale_settings(simple: Simple) -> dict[str, str] | None:
    """Its assignments, if all of them plainly set the locale."""
    settings = {name: value for name, _, value in (word.partition("=") for word in simple.assignments)}
    is_plain = all(map(is_locale_variable, settings)) and "\0" not in "".join(simple.assignments)
    return settings if is_plain else None


def _edited(part: Part, edits: list[tuple[int, int, str]]) -> str:
    script, at = "", 0
    for start, end, text in sorted(edits, key=lambda edit: edit[0]):
        script += part.text[at : start - part.start] + text
        at = end - part.start
    return script + part.text[at:]
