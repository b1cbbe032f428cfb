"""The planner's entry point."""

from pmux.errors import UsageError
from pmux.plan.explain import explain
from pmux.plan.intake import TAG, Mapper, after_cat, read_mapper, simplified
from pmux.plan.layout import Layout
from pmux.plan.lexer import Part, lex
from pmux.plan.lines import carries_newline, split_by_line
from pmux.plan.locales import AWKS
from pmux.plan.model import Facts, Plan, Request
from pmux.plan.shuffle import END_LINE
from pmux.plan.stages import Stage, StageReader, steps_of
from pmux.worker.wire.steps import Command, Intake, Program


def plan_job(request: Request, facts: Facts) -> Plan:
    """Work out how to run a job. Raises `UsageError` if its commands or options make no sense."""
    _check(request)
    why_plain = _why_plain(request, facts)
    reader = StageReader(request, facts, optimize=not why_plain)
    reducer: list[Stage] | None
    if request.pipe is not None:
        mapper, reducer = _read_pipe(reader, lex(request.pipe))
    else:
        mapper = read_mapper(reader, lex("cat" if request.mapper is None else request.mapper, find_braces=True))
        reducer = None if request.reducer is None else _stages(reader, lex(request.reducer))
    combiner = [] if request.combiner is None else _stages(reader, lex(request.combiner))
    if reader.optimize and facts.may_restart and facts.may_replan and not (combiner or request.split):
        mapper, reducer = _with_awk_split(reader, mapper, reducer)
    layout = Layout(request, mapper, combiner, reducer)
    if reader.optimize:
        layout.optimize(facts)
    return _finish(layout, reader, why_plain)


def _check(request: Request) -> None:
    others = {"--mapper": request.mapper, "--reducer": request.reducer, "--combiner": request.combiner}
    given = [option for option, text in others.items() if text is not None] + ["--sort"] * request.sort
    if request.pipe is not None and given:
        raise UsageError(f"--pipe is the whole job, so it cannot be used with {given[0]}")
    for option in ("--combiner", "--sort"):
        if option in given and request.reducer is None:
            raise UsageError(f"{option} needs --reducer")
    if request.num_r < 1:
        raise UsageError("--num-r must be at least 1")
    if not request.separator or b"\n" in request.separator:
        raise UsageError("--separator cannot be empty or hold a newline")


def _why_plain(request: Request, facts: Facts) -> str:
    if not request.optimize:
        return "--no-optimize"
    if 2 in request.ok_exit:
        # A grep, awk or sort may then give up half way through its input, and where it started would show.
        return "--ok-exit accepts 2, the status of a stage that gives up"
    for name in request.vouched:
        if not facts.is_standard(name):
            return f"this {name} is not the system's own"
    return ""


def _stages(reader: StageReader, parts: list[Part]) -> list[Stage]:
    return [simplified(reader, part) for part in parts]


def _with_awk_split(
    reader: StageReader, mapper: Mapper, reducer: list[Stage] | None
) -> tuple[Mapper, list[Stage] | None]:
    """The first stage that is not line by line, if it is an awk. The job must be able to start again without that."""
    request, is_alone = reader.request, reader.facts.single_input
    leading, rest = split_by_line(mapper.stages, carry=True)
    if rest:
        is_held = (is_alone or reducer is not None) and mapper.intake.naming == "none" and not request.whole_outputs
        stages = _split_first(reader, leading, rest, folds_only=not is_alone) if is_held else mapper.stages
        return mapper._replace(stages=stages), reducer
    if reducer is None or request.sort or request.num_r > 1 or not all(stage.pure for stage in leading):
        return mapper, reducer
    return mapper, _split_first(reader, *split_by_line(reducer), folds_only=False)


def _split_first(reader: StageReader, leading: list[Stage], rest: list[Stage], folds_only: bool) -> list[Stage]:
    part = lex(rest[0].text)[0] if rest and len(rest[0].steps) == 1 and isinstance(rest[0].steps[0], Command) else None
    is_awk = part and part.only and part.only.words[0] in AWKS and not (rest[0].traits.files or rest[0].traits.skips)
    if not (part and is_awk and all(stage.pure for stage in [*leading, rest[0]])):
        return leading + rest
    from pmux.plan.split_awk import split_awk

    return [*leading, *split_awk(reader, part, rest[0], rest[1:], folds_only), *rest[1:]]


def _read_pipe(reader: StageReader, parts: list[Part]) -> tuple[Mapper, list[Stage] | None]:
    """`--pipe` as a mapper that only reads each file, and a reducer that does the rest."""
    parts = after_cat(reader, parts)
    first = reader.part_traits(parts[0])
    if first.decompresses and first.files in ((), ("-",)):
        mapper, parts = read_mapper(reader, parts[:1]), parts[1:]
    else:
        mapper = Mapper(Intake(content="raw" if reader.request.raw else "text", read_only=True), [])
    intake, stages = mapper.intake._replace(direct=False), _stages(reader, parts)
    if reader.request.tag:
        _check_taggable(reader, parts)
        return Mapper(intake, [*mapper.stages, END_LINE, *stages]), None
    return Mapper(intake, mapper.stages), stages or reader.stages("cat")


def _check_taggable(reader: StageReader, parts: list[Part]) -> None:
    """Tags go on the output, so each of its lines must come from one file."""
    facts = reader.facts
    lenient = facts._replace(is_standard=lambda name: facts.is_standard(name) or facts.is_namesake(name))
    stages = _stages(StageReader(reader.request, lenient, optimize=False), parts)
    for stage in split_by_line([stage for stage in stages if stage.traits.role != "values"])[1][:1]:
        raise UsageError(
            f"--tag cannot tell which file each line from `{stage.text}` belongs to: {stage.traits.why}. "
            "With --mapper in place of --pipe, the commands run on each file alone"
        )


def _finish(layout: Layout, reader: StageReader, why_plain: str) -> Plan:
    request = reader.request
    mapper, reducer = layout.map_side(), layout.reduce_side()
    may_cut = not (request.whole_outputs or layout.combiner)
    may_mix = may_cut and not request.tag and TAG not in mapper and not carries_newline(layout.mapper)
    many_names = layout.intake.many_names and may_mix and not split_by_line(layout.mapper[1:])[1]
    program = Program(
        intake=layout.intake._replace(many_names=many_names),
        mapper=steps_of(mapper),
        reducer=None if reducer is None else steps_of(reducer),
        partitions=layout.parts,
        splittable=may_cut and (layout.by_line or request.split),
        joinable=may_mix and layout.by_line,
        any_order=layout.any_order,
        one_stream=layout.one_stream,
        trusted=frozenset(reader.trusted),
    )
    whole = [f"`{stage.text.strip()}`: {why_plain or stage.traits.why}" for stage in split_by_line(layout.mapper)[1]]
    return Plan(
        program=program,
        pure_mapper=reader.optimize and all(stage.pure for stage in mapper),
        pure_reducer=reader.optimize and all(stage.pure for stage in reducer or ()),
        shrinks=layout.shrinks,
        stops_early=layout.stops_early,
        fold=layout.fold(),
        why_whole=whole[0] if whole else "",
        explanation=explain(program, mapper, reducer, why_plain),
    )
