"""Replacing an awk stage that remembers earlier lines by stages, most of which can run beside the data."""

import contextlib

from pmux.plan.languages.awk_events import Halves, Unsplittable, column, narrowed, variable
from pmux.plan.languages.awk_folds import LINES_READ, Folder, prints_in_any_order
from pmux.plan.languages.awk_headers import without_header
from pmux.plan.languages.awk_program import AwkProgram, changed_in, names_in, ops_in, reads_record, statements_of
from pmux.plan.languages.awk_syntax import EMPTY, text_of, walk
from pmux.plan.lexer import Part
from pmux.plan.lines import skip_stage
from pmux.plan.readers.awk import program_of
from pmux.plan.rewrite import ignores_order
from pmux.plan.stages import Stage, StageReader, added
from pmux.worker.wire.steps import Command, Node, RefuseColumns, Summarise, node

_MOST_KINDS = 16


def split_awk(reader: StageReader, part: Part, typed: Stage, later: list[Stage], folds_only: bool) -> list[Stage]:
    """Just `typed`, if it cannot be split."""
    _, *args = part.commands[0].words
    program = program_of(args)
    counts_lines = bool(names_in(program.end) & {"NR", "FNR"})
    if not _can_split(program):
        return [typed]

    settings = [word for key, value in program.options for word in ("-v", f"{key}={value}")]

    def stage(text: str, note: str, tentative: bool = False) -> Stage:
        made = reader.stage(reader.with_arguments(part, (*settings, text)))
        steps = [s._replace(text=part.text, tentative=tentative) for s in made.steps if isinstance(s, Command)]
        return made._replace(text=typed.text, steps=tuple(steps), note=note)

    if header := without_header(program):
        count, text = header
        rest = reader.with_arguments(part, (*settings, text))
        made = stage(text, "")
        skip = skip_stage(f"(skip {count})", count)
        return [skip, *([made] if made.traits.by_line else split_awk(reader, rest, made, later, folds_only))]

    def stages(halves: Halves, summary: Summarise | None) -> list[Stage]:
        constants = text_of(node("block", *program.settings))
        # If it fails, that may be on a line for which the program as typed would not have worked the value out.
        events = stage(f"BEGIN {{{constants}}}\n{{{text_of(halves.events)}}}", "", tentative=True)
        if not events.traits.by_line or not all(isinstance(step, Command) and step.argv for step in events.steps):
            raise Unsplittable
        is_folded = summary and not summary.in_order
        how = "built in where the host and the text allow" if events.traits.builtin else "by the real awk"
        check = added("check", "makes sure that no line holds a control character", RefuseColumns(), by_line=True)
        made = [
            check,
            events._replace(note=f"{'folded' if is_folded else 'narrowed'}: takes what it uses of each line, {how}"),
        ]
        if summary and summary.in_order:
            made.append(added("summarise", "adds them up in order, rounding as awk does", summary))
        elif summary:
            each = added(
                "summarise", "adds up each piece, and drops the lines that cannot count", summary, by_line=True
            )
            made.append(each._replace(traits=each.traits._replace(keeps_lines=False, summarises=True)))
            made.append(added("summarise", "merges the pieces, if that is exact", summary._replace(merges=True)))
        acting = stage(
            _acting(program, halves, bool(summary) and counts_lines), "the real awk acts on those, and runs END"
        )
        return [*made, acting._replace(traits=acting.traits._replace(by_line=False, sums=None))]

    shows_order = "each" in ops_in(program.end) and not (prints_in_any_order(program) and ignores_order(later))
    reads_points = typed.traits.alike_on == "anything"
    for in_order in [False] * reader.facts.values_summarise + [True] * (reads_points and not folds_only):
        with contextlib.suppress(Unsplittable):
            folder = Folder(program, counts_lines, shows_order, in_order)
            if 0 < len(folder.kinds) <= _MOST_KINDS:
                return stages(folder.halves, Summarise(folder.kinds, in_order=in_order))
    with contextlib.suppress(Unsplittable):
        if not folds_only:
            return stages(narrowed(program, counts_lines or bool(names_in(program.main) & {"NR", "FNR"})), None)
    return [typed]


def _can_split(program: AwkProgram) -> bool:
    outside_lines = node("block", program.begin, program.end)
    unsettled = changed_in(node("block", *(s for s in statements_of(program.begin) if s not in program.settings)))
    names = names_in(node("block", program.main, outside_lines))
    texts = [each.args[0] for each in walk(program.main) if each.op in ("string", "regex")]
    return (
        program.is_plain
        and not (program.stops or reads_record(outside_lines) or "each" in ops_in(program.main))
        # What BEGIN works out is known only to the real awk that runs it.
        and not unsettled & ({"FS", "OFS"} | names_in(program.main) - program.state)
        and not any(name.startswith("pmux_") for name in names)
        and not any(
            "\x1f" in text or "\\037" in text or "\n" in text
            for text in [*texts, *(value for _, value in program.options)]
        )
        and not any("\\n" in value or "\\0" in value for _, value in program.options)
    )


def _acting(program: AwkProgram, halves: Halves, counts_lines: bool) -> str:
    """The user's BEGIN and END, around rules that take events."""
    actions = list(map(_with_users_separator, halves.actions))
    if len(actions) > 1:
        actions = [
            node("if", node("==", column(1), node("number", str(n))), each, EMPTY) for n, each in enumerate(actions)
        ]
    own: list[Node] = [node("assign", "=", variable("FS"), variable("pmux_fs"))]
    own += (
        node("assign", "=", variable(name), node("+", LINES_READ, node("number", "0")))
        for name in ("NR", "FNR") * counts_lines
    )
    rules = {kind: [rule.text for rule in program.rules if rule.kind == kind] for kind in ("BEGIN", "END")}
    lines = [*rules["BEGIN"], r'BEGIN {pmux_fs = FS; FS = "\037"}', f"{{{text_of(node('block', *actions))}}}"]
    return "\n".join([*lines, f"END {{{text_of(node('block', *own))}}}", *rules["END"]])


def _with_users_separator(tree: Node) -> Node:
    if tree == variable("FS"):
        return variable("pmux_fs")
    return Node(tree.op, tuple(_with_users_separator(arg) if isinstance(arg, Node) else arg for arg in tree.args))
