"""A slot: a process that runs one task after another."""

from __future__ import annotations

import importlib
import os

from ..tasks.map_task import run_map
from ..tasks.reduce_task import run_reduce
from ..wire.channel import Channel
from ..wire.errors import TASK_ERRORS, trouble_of
from ..wire.protocol import CallTask, Finished, MapTask, ReduceTask, Setup, Task, Trouble
from ..wire.steps import ReadInputs
from .context import SlotContext
from .programs import is_standard
from .scratch import remove_tree
from .sessions import kill_sessions

# What a CallTask may name, and the module that has it. Each takes the slot's context first.
CALLS = {
    "list_inputs": "files.lister",
    "list_brick": "files.bricks",
    "locate_inputs": "files.pathinfo",
    "foreign_programs": "process.slot",
    "has_edition": "process.editions",
    "receive_wheel": "process.editions",
    "install_wheels": "process.editions",
    "glance_at_logs": "follow.calls",
    "scan_logs": "follow.calls",
    "confirm_logs": "follow.calls",
    "cache_info": "cache.folder",
    "clear_cache": "cache.folder",
}


def run_slot(setup: Setup, scratch: str, channel: Channel) -> None:
    if setup.nice:
        os.nice(setup.nice)
    context = SlotContext(setup, scratch, channel)
    standard: set[str] = set()
    try:
        while True:
            task = context.next_task()
            finished = _outcome(task, context, standard)
            context.tidy()
            context.send(finished._replace(stderr=context.stderr_tail, matched=context.matched))
    except EOFError:  # the supervisor was killed
        kill_sessions({os.getsid(0)})
        remove_tree(scratch)


def foreign_programs(context: SlotContext, names: frozenset[str]) -> list[str]:
    return sorted(name for name in names if not is_standard(name, context.environment))


def _outcome(task: Task, context: SlotContext, standard: set[str]) -> Finished:
    try:
        if isinstance(task, CallTask):
            module = importlib.import_module(f"..{CALLS[task.function]}", __package__)
            return Finished(task.attempt, value=getattr(module, task.function)(context, *task.arguments))
        if foreign := foreign_programs(context, task.program.trusted - standard):
            why = f"these are not the standard programs there: {' '.join(foreign)} (see --no-optimize)"
            return Finished(task.attempt, troubles=(Trouble("foreign", why, programs=frozenset(foreign)),))
        standard |= task.program.trusted
        if not context.is_local:
            from ..tasks.missing_locales import adapted

            task = task._replace(program=adapted(task.program, isinstance(task, MapTask), context))
        if isinstance(task, MapTask):
            return run_map(task, context)
        assert isinstance(task, ReduceTask)
        if task.program.reducer and isinstance(task.program.reducer[0], ReadInputs):
            from ..tasks.direct_task import run_direct

            return run_direct(task, context)
        return run_reduce(task, context)
    except TASK_ERRORS as error:
        context.flush_stderr()
        return Finished(task.attempt, troubles=(trouble_of(error, (), context.stderr_tail),))
