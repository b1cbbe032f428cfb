"""Running a program on a host that lacks a locale which it names."""

from __future__ import annotations

import contextlib
import os

from ..process.context import SlotContext
from ..process.locales import C_UTF8, CATEGORIES, chosen, is_lacking, stand_ins
from ..wire.errors import Inexact, Unreadable
from ..wire.protocol import Stderr
from ..wire.steps import Command, Measure, MergeCounts, MergeRuns, Program, RequireText, SortCounts, SortUnique, Step


def lacking_error(movable: bool) -> Exception:
    why = "the host lacks a locale that the commands need; install it there, or set LC_ALL=C.UTF-8"
    return Inexact(why, "hosts have the locale") if movable else Unreadable(why)


def adapted(program: Program, is_map: bool, context: SlotContext) -> Program:
    """The same output as under the caller's locale, or else an error. Only unknown commands may differ."""
    steps: list[Step] = []
    for step in program.mapper if is_map else program.reducer or ():
        for command in _inner_commands(step):
            if any(map(is_lacking, command.locales)):
                raise lacking_error(movable=False)
        if isinstance(step, Measure) and any(map(is_lacking, step.wc.locales)):
            steps += _checks(step.wc, needs_file=False)
            step = step._replace(wc=_standing_in(step.wc))
        elif isinstance(step, Command) and not step.known:
            _tell_once(context)
        elif isinstance(step, Command) and any(map(is_lacking, step.locales)):
            # After a check, a mapper's first command would get its text through a pipe, and `-` for a name.
            needs_file = (
                is_map and not steps and (program.intake.naming in ("copy", "stored") or program.intake.prints_name)
            )
            steps += _checks(step, needs_file)
            step = _standing_in(step)
        steps.append(step)
    return program._replace(mapper=tuple(steps)) if is_map else program._replace(reducer=tuple(steps))


def _standing_in(command: Command) -> Command:
    variables = dict(command.variables)
    return command._replace(variables=tuple({**variables, **stand_ins(variables)}.items()))


def _inner_commands(step: Step) -> tuple[Command, ...]:
    if isinstance(step, MergeRuns):
        return (step.command,)
    if isinstance(step, (SortCounts, SortUnique)):
        return (step.sort,)
    return step.finish if isinstance(step, MergeCounts) else ()


def _checks(command: Command, needs_file: bool) -> list[Step]:
    alike = command.alike_on
    if alike != "nothing" and is_lacking(C_UTF8):
        alike = "ascii"
    sets_its_own = not command.argv and bool(stand_ins(dict(command.variables)))  # in its script, beyond reach
    if alike == "nothing" or sets_its_own or (needs_file and alike != "anything"):
        raise lacking_error(command.movable)
    return [] if alike == "anything" else [RequireText(alike == "ascii", command.movable)]


def _tell_once(context: SlotContext) -> None:
    wanted = context.setup.environment
    category = next((c for c in CATEGORIES if chosen(wanted, c) != chosen(context.environment, c)), None)
    if category:
        with contextlib.suppress(FileExistsError):
            os.mkdir(os.path.join(context.scratch, "told-of-locale"))  # the host's slots share this folder
            name, stand_in = chosen(wanted, category), chosen(context.environment, category)
            text = f"pmux: {context.setup.host} lacks the locale {name}, so commands run in {stand_in} there\n"
            context.send(Stderr(os.fsencode(text)))
