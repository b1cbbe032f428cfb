"""How each file reaches the mapper: by which name, and as what on standard input."""

from collections.abc import Iterable
from typing import NamedTuple

from pmux.errors import UsageError
from pmux.plan.grep_call import PRINTING, read_grep_arguments, read_printing, spell_options
from pmux.plan.lexer import Part, Simple
from pmux.plan.stages import Stage, StageReader, added, steps_of
from pmux.plan.table import TABLE
from pmux.plan.traits import Traits
from pmux.plan.words import UNKNOWN
from pmux.worker.wire.steps import INPUT, LABEL, Command, CountLines, Grep, Intake, Marks, NonEmpty, Search, Tag

_IGNORE_INPUT = (":", "true", "false", "echo", "printf", "exit", "sleep", "hostname")
_AWKS = ("awk", "gawk", "mawk", "nawk", "original-awk")

TAG = added("tag", "puts the file's name before each line", Tag(), by_line=True)
USER_TAG = TAG._replace(steps=(Tag(as_typed=True),))


class Mapper(NamedTuple):
    intake: Intake
    stages: list[Stage]


def read_mapper(reader: StageReader, parts: list[Part]) -> Mapper:
    if reader.request.split and any(part.braces for part in parts):
        raise UsageError("--split feeds the mapper pieces of a file, so it cannot use {}")
    if unpacking := decompressing(reader, parts):
        return unpacking
    plain = _without_braces(reader, parts) if reader.optimize else None
    if plain is None:
        return _name_input(reader, parts)
    intake, (first, *rest) = _name_input(reader, [plain, *parts[1:]])
    # `{}` stands for the stored file, compressed or not.
    stored = intake if intake.content == "gzip" else intake._replace(content="raw")
    return Mapper(stored, [_as_typed(first, parts[0]), *rest])


def after_cat(reader: StageReader, parts: list[Part]) -> list[Part]:
    """Without a leading `cat` that hands stored bytes to a decompressor."""
    feeds = len(parts) > 1 and reader.part_traits(parts[0]).role == "cat" and reader.part_traits(parts[1]).decompresses
    return parts[1:] if feeds else parts


def decompressing(reader: StageReader, typed: list[Part]) -> Mapper | None:
    """A mapper that begins with a decompressor of its standard input: `zcat -`, `gunzip | ...`, `cat | xz -d`."""
    request = reader.request
    part, *rest = parts = after_cat(reader, typed)
    traits = reader.part_traits(part)
    if not traits.decompresses or traits.files not in ((), ("-",)) or any(each.braces for each in parts):
        return None
    # Alone and with a name, gunzip replaces the file, as the user must mean it to.
    is_filter = traits.in_place and (rest or request.stdin or request.split or request.pipe is not None)
    if not (is_filter or traits.files or parts is not typed):
        return None
    (simple,) = part.commands
    if not (simple.assignments or simple.redirections or traits.no_match_status or UNKNOWN in "".join(simple.words)):
        plain = reader.with_arguments(part, ("-c", *(word for word in simple.words[1:] if word != "-")))
        part = plain if reader.part_traits(plain).known else part
    intake, (first, *others) = _name_input(reader, [part, *rest], nameless=True)
    return Mapper(intake, [_as_typed(first, parts[0]), *others])


def _name_input(reader: StageReader, parts: list[Part], nameless: bool = False) -> Mapper:
    request = reader.request
    part = parts[0]
    first = part.first
    traits = reader.traits(first) if first else Traits(takes="none")
    has_braces = any(each.braces for each in parts)
    rest = [simplified(reader, each) for each in parts[1:]]
    alone = reader.part_traits(part)
    intake = Intake(
        naming="stored" if has_braces else "none",
        content="raw" if request.raw or (alone.takes == "stored" and not request.split) else "text",
        read_only=alone.known and not alone.files and not has_braces,
        needs_original=has_braces and _needs_original(reader, parts),
        may_shrink=_may_shorten(reader, parts),
        assigns=any(_is_awk(simple) for each in parts for simple in each.commands),
    )
    if alone.role == "cat" and reader.optimize:
        head = [_dropped(part, alone, "dropped: pmux reads the file")]
        intake = intake._replace(direct=False)
    elif alone.role == "zcat" and (reader.optimize or request.split):
        head = [_dropped(part, alone, "dropped: pmux decompresses the file")]
        intake = intake._replace(direct=False, content="gzip")
    elif nameless or has_braces or request.stdin or request.split or not (first and _takes_name(first, traits)):
        head = [simplified(reader, part)]
    elif reader.optimize and alone.known and alone.takes != "stored" and alone.name_use == "none":
        head, intake = _unnamed(reader, part, alone, intake)
    elif reader.optimize and (tagged := _tagged(reader, part, alone)):
        head = tagged
    elif traits.takes_label and _may_lack_label(reader, first):
        head = [reader.stage(part), added("name", "puts the file's name for (standard input)", Tag(renames=True))]
    else:
        head = [_named(reader, part, ("--label=" + LABEL,) if traits.takes_label else ())]
        # With `-` for a name, the first command would use up the text that a later one is to read.
        shares_input = any(_reads_input(simple) for simple in part.commands[1:])
        is_last = not rest and request.reducer is None  # otherwise, where a file's output ends may matter
        intake = intake._replace(
            naming="copy" if traits.takes == "filter" and shares_input else traits.takes,
            read_only=intake.read_only and alone.name_use != "other",
            prints_name=intake.read_only and alone.name_use == "after_figures",
            needs_original=traits.needs_original,
            many_names=reader.optimize and alone.many_names == () and (alone.ends_lines or is_last),
        )
    return Mapper(intake, head + rest)


def simplified(reader: StageReader, part: Part) -> Stage:
    """The stage, with pmux counting its lines where that needs no process."""
    stage = reader.stage(part)
    if not reader.optimize or stage.traits.role != "count":
        return stage if stage.traits.name_use != "none" else _searching(reader, part, stage)
    if not stage.traits.no_match_status:
        return stage._replace(steps=(CountLines(),), note="built in")
    selecting = _grep_without(reader, part, "co")
    if selecting.traits.builtin is None:
        return _searching(reader, part, stage)
    (command,) = steps_of([selecting])
    if isinstance(command, Command) and isinstance(command.builtin, Grep):
        command = command._replace(builtin=Marks(command.builtin))
    return stage._replace(steps=(command, CountLines()), note="built in")


def _searching(reader: StageReader, part: Part, stage: Stage) -> Stage:
    """A grep's counts, line numbers or context, in the terms that let them be worked out for each piece."""
    traits, command = reader.part_traits(part), stage.steps[0]
    is_grep = traits.known and traits.no_match_status and traits.name_use in ("none", "label")
    if not (reader.optimize and is_grep):
        return stage
    assert isinstance(command, Command)
    args = part.commands[0].words[1:]
    arguments = read_grep_arguments(args)
    if "c" in arguments.keys:
        unnamed = reader.part_traits(reader.with_arguments(part, spell_options(arguments, frozenset("H"))))
        return stage._replace(steps=(command._replace(counts=unnamed.role == "count"),))
    if not (printing := read_printing(args)) or not (plain := _grep_without(reader, part, PRINTING)).traits.selects:
        return stage
    (selecting,) = plain.steps
    assert isinstance(selecting, Command)
    builtin = selecting.builtin if isinstance(selecting.builtin, (Grep, NonEmpty)) else None
    search = Search(selecting.script, selecting.argv, builtin, printing, b"" if traits.name_use == "label" else None)
    note = "built in where the host and the text allow"
    return stage._replace(steps=(command._replace(builtin=search),), note=note)


def _dropped(part: Part, traits: Traits, note: str) -> Stage:
    return Stage(part.text, (), traits._replace(by_line=True, keeps_lines=True, role=""), note)


def _unnamed(reader: StageReader, part: Part, traits: Traits, intake: Intake) -> tuple[list[Stage], Intake]:
    """A filter that prints the same for its standard input as for a name."""
    stage = reader.stage(part) if traits.no_match_status and reader.facts.many_small else simplified(reader, part)
    needs_process = all(isinstance(step, Command) for step in stage.steps)
    one_each = needs_process and not traits.by_line and not (traits.role and reader.facts.single_input)
    if traits.many_names is None or not one_each:
        return [stage], intake
    # Its files cannot be joined into one stream, but it can be given several at once.
    return [_named(reader, part, traits.many_names)], intake._replace(naming="filter", many_names=True)


def _tagged(reader: StageReader, part: Part, traits: Traits) -> list[Stage]:
    """`grep -H` as the plain grep and then a tag, which can be done to each piece of a file."""
    if traits.name_use != "label":
        return []
    plain = _grep_without(reader, part, "H")
    counts = CountLines in map(type, plain.steps) and not reader.facts.many_small
    return [plain, TAG] if plain.traits.by_line or counts else []


def _may_lack_label(reader: StageReader, grep: Simple) -> bool:
    """On a host with BusyBox. Options that move the name from a line's start are GNU's anyway."""
    is_foreign = grep.words[0] in reader.request.vouched and not reader.facts.is_standard(grep.words[0])
    return is_foreign and not read_grep_arguments(grep.words[1:]).keys & {"color", "label", "Z", "z"}


def _grep_without(reader: StageReader, part: Part, keys: Iterable[str]) -> Stage:
    args = spell_options(read_grep_arguments(part.commands[0].words[1:]), frozenset(keys))
    return _as_typed(simplified(reader, reader.with_arguments(part, args)), part)


def _as_typed(stage: Stage, part: Part) -> Stage:
    steps = [step._replace(text=part.text) if isinstance(step, Command) else step for step in stage.steps]
    return stage._replace(text=part.text, steps=tuple(steps))


def _without_braces(reader: StageReader, parts: list[Part]) -> Part | None:
    """`grep x {}` or `zcat {}`, as users of GNU parallel write it, as a command that needs no name."""
    part = parts[0]
    traits = reader.part_traits(part)
    if not traits.known or traits.files != (INPUT,) or sum(len(each.braces) for each in parts) != 1:
        return None
    plain = reader.with_arguments(part, tuple(w for w in part.commands[0].words[1:] if w != INPUT))
    traits = reader.part_traits(plain)
    return plain if traits.name_use == "none" and (traits.by_line or traits.role == "zcat") else None


def _named(reader: StageReader, part: Part, options: tuple[str, ...]) -> Stage:
    """Given a name, a command can be neither fed pieces of the file nor moved."""
    stage = _searching(reader, part, reader.stage(part, options, (INPUT,)))
    traits = stage.traits
    if not traits.known:
        return stage
    why = traits.why if traits.name_use in ("none", "other") else "it prints the file's name"
    return stage._replace(traits=traits.opaque(why)._replace(known=True, local=traits.local))


def _takes_name(simple: Simple, traits: Traits) -> bool:
    return traits.takes != "none" and "-" not in traits.files and not simple.input_redirected


def _is_awk(simple: Simple) -> bool:
    """Also behind a wrapper such as `nice` or `busybox`."""
    return any(word.rpartition("/")[2] in _AWKS or word.endswith(".awk") for word in simple.words)


def _reads_input(simple: Simple) -> bool:
    return bool(simple.words) and not simple.piped and simple.words[0] not in _IGNORE_INPUT


def _needs_original(reader: StageReader, parts: list[Part]) -> bool:
    """Whether `{}` goes to a command that looks at the file itself, or names something beside the file."""
    for simple in (simple for part in parts for simple in part.commands):
        words = [*simple.words, *(target for _, target in simple.redirections)]
        uses = [word for word in words if INPUT in word]
        if uses and (reader.traits(simple).needs_original or set(uses) != {INPUT}):
            return True
    return False


def _may_shorten(reader: StageReader, parts: list[Part]) -> bool:
    """Whether the commands visibly write to the file. Under any others, a file that shrinks was rotated."""
    for simple in (simple for part in parts for simple in part.commands):
        traits = reader.traits(simple)
        gets_name = any(INPUT in word for word in simple.words) or (
            simple is parts[0].first and traits.takes == "stored"
        )
        if gets_name and simple.words[0] in TABLE and traits.may_write:
            return True
        if any(">" in operator and target == INPUT for operator, target in simple.redirections):
            return True
    return False
