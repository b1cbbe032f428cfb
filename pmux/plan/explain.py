"""A plan in an operator's words, for `--explain`."""

from collections.abc import Sequence

from pmux.plan.stages import Stage
from pmux.worker.wire.steps import Command, Program

_NAMING = {
    "none": "no name is added",
    "filter": "the file's name is added, or - for a compressed file",
    "copy": "the file's name is added, or that of a decompressed copy",
    "stored": "the stored file's name is given",
}
_CONTENT = {
    "text": "each file's text, decompressed if need be",
    "raw": "each file's stored bytes",
    "gzip": "each file's text, which must be in gzip format",
}
_WIDEST_COLUMN = 40


def explain(
    program: Program, mapper: Sequence[Stage], reducer: Sequence[Stage] | None, why_plain: str
) -> tuple[str, ...]:
    """`why_plain` is the reason for rewriting nothing, if there is one."""
    lines = intake_lines(program)
    lines += _side("map", mapper, why_plain)
    if reducer is None:
        return (*lines, "reduce: none")
    title = "reduce" if program.partitions == 1 else f"reduce, in {program.partitions} partitions"
    return (*lines, *_side(title, reducer, why_plain))


def intake_lines(program: Program) -> list[str]:
    """Those with which an explanation begins."""
    intake = program.intake
    lines = [f"input: {_CONTENT[intake.content]}; {_NAMING[intake.naming]}"]
    lines.append("large files: " + ("cut at line ends" if program.splittable else "mapped whole"))
    if program.joinable:
        lines.append("small files: joined into batches")
    else:
        lines.append("small files: " + ("several to a process" if intake.many_names else "mapped one by one"))
    return lines


def _side(title: str, stages: Sequence[Stage], why_plain: str) -> list[str]:
    texts = [stage.text.strip().replace("\n", "\\n") for stage in stages]
    width = max((len(text) for text in texts if len(text) <= _WIDEST_COLUMN), default=0)
    rows = [f"  {text:<{width}}  {_fate(stage, why_plain)}" for text, stage in zip(texts, stages, strict=True)]
    return [f"{title}:", *rows] if rows else [f"{title}: the text as it is"]


def _fate(stage: Stage, why_plain: str) -> str:
    if stage.note:
        return stage.note
    if why_plain or not stage.traits.by_line:
        return f"runs as typed: {why_plain or stage.traits.why}"
    if any(isinstance(step, Command) and step.builtin is not None for step in stage.steps):
        return "line by line; built in where the host and the text allow"
    return "line by line; runs as typed: no built-in stage covers it"
