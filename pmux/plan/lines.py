"""Which stages at the start of a pipeline may be given their input in pieces, cut at line ends."""

from collections.abc import Sequence

from pmux.plan.stages import Stage
from pmux.worker.wire.steps import Command, EndLine, SkipLines, Step

ANY_HEADER = 1 << 62


def skip_stage(text: str, count: int, ends_line: bool = False) -> Stage:
    """A stage that drops the first `count` lines, at least one. What follows it can still be cut and folded."""
    from pmux.plan.readers.headers import skipping

    return Stage(text, _skip_steps(count, ends_line, on_pieces=False), skipping(count, ends_line), "drops first lines")


def _skip_steps(count: int, ends_line: bool, on_pieces: bool) -> tuple[Step, ...]:
    return (SkipLines(count, on_pieces), *[EndLine()] * ends_line)


def split_by_line(stages: Sequence[Stage], carry: bool = False, header: int = 0) -> tuple[list[Stage], list[Stage]]:
    """The leading stages that treat each line alone, and the rest.

    With `carry`, every piece but the first follows a line, which is all that `tr -s '\\n'` needs to know.
    `header` is the most lines that the first piece may be relied on to hold.
    """
    leading: list[Stage] = []
    for index, stage in enumerate(stages):
        follows_lines = all(earlier.traits.keeps_lines for earlier in leading)
        if 0 < stage.traits.skips <= header and follows_lines:
            dropping = _skip_steps(stage.traits.skips, stage.traits.skip_ends_line, on_pieces=True)
            stage = _by_line(stage)._replace(steps=dropping, note="drops lines from the first piece alone")
        elif stage.traits.squeezes and _drops_empty_lines(stages[index + 1 :]):
            stage = _by_line(stage)
        elif stage.traits.squeezes and carry and follows_lines:
            steps = [s._replace(squeezes_newlines=True) if isinstance(s, Command) else s for s in stage.steps]
            stage = _by_line(stage)._replace(steps=tuple(steps))
        elif not stage.traits.by_line:
            break
        leading.append(stage)
    return leading, list(stages[len(leading) :])


def tentatively_by_line(stage: Stage) -> Stage:
    """If jq reads each piece without complaint, then each began and ended between two values."""
    if stage.traits.role != "values":
        return stage
    steps = tuple(step._replace(tentative=True) for step in stage.steps if isinstance(step, Command))
    if not all(step.argv for step in steps):  # its complaints may be redirected
        return stage
    tier = "; built in where the host and the text allow" if stage.traits.builtin else ""
    note = f"line by line{tier}; if it complains, the job starts again with it as typed"
    return _by_line(stage)._replace(steps=steps, note=note)


def carries_newline(stages: Sequence[Stage]) -> bool:
    """Whether one of them must know if its piece opens the stream."""
    return any(
        step.on_pieces if isinstance(step, SkipLines) else isinstance(step, Command) and step.squeezes_newlines
        for stage in stages
        for step in stage.steps
    )


def _by_line(stage: Stage) -> Stage:
    return stage._replace(traits=stage.traits._replace(by_line=True, squeezes=False))


def _drops_empty_lines(stages: Sequence[Stage]) -> bool:
    """If so, it does not matter whether a `tr` before them starts a piece with an empty line."""
    roles = (stage.traits.role for stage in stages if stage.traits.role != "tr")
    return next(roles, "") == "drops_empty"
