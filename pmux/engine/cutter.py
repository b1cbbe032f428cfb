"""Cutting inputs into pieces, at line ends."""

from collections.abc import Callable, Sequence

from pmux.engine.options import Options
from pmux.errors import UsageError
from pmux.plan.model import Plan
from pmux.worker.files.compressed import SUFFIXES
from pmux.worker.wire.protocol import Input, Piece

# Where records end. Of some large inputs, it gives those in which a line end is a record's end, with any note
# that their pieces will need.
RecordEnds = Callable[[list[Input]], dict[Input, Input]]
_MOST_PIECES = 5_000_000
_SMALLEST_CUT = 2 << 20
_LARGEST_CUT = 32 << 20
_PIECES_PER_SLOT = 32  # enough to keep every slot busy to the end; the scheduler joins them again as it sees fit
_CACHED_CUT = 64 << 20  # fixed, so that a file that has grown is still cut at the same places


def piece_size(options: Options, plan: Plan, total: int, slots: int, has_rule: bool) -> int:
    """0 if files must stay whole. Without a rule for where records end, the plan says whether each line is one."""
    splittable = plan.program.splittable
    # A file that is skipped must leave no part of its output behind, and unordered ones must not be mixed.
    is_one_unit = (options.keep_going and not options.salvages) or (options.unordered and not plan.program.reducer)
    if has_rule and not splittable:  # the cache knows only lines
        splittable = bool(options.optimize or options.split) and not (options.cache or options.keep_going)
    if not splittable or (is_one_unit and not options.split):
        return 0
    if options.split and total // options.split > _MOST_PIECES:
        raise UsageError(f"--split={options.split} would cut the input into more than {_MOST_PIECES:,} pieces")
    share = min(max(total // (slots * _PIECES_PER_SLOT), _SMALLEST_CUT), _LARGEST_CUT)
    return options.split or (_CACHED_CUT if options.cache else share)


def cut(
    inputs: Sequence[Input], size: int = 0, ends: RecordEnds | None = None, spooled_too: bool = False
) -> list[Piece]:
    """Another host would have to fetch all of a spooled input for each piece."""

    def is_worth_cutting(input: Input) -> bool:
        is_packed = input.skip or input.path.endswith(SUFFIXES)
        return 0 < size < input.length and not is_packed and (spooled_too or not input.spooled)

    large = [input for input in inputs if input.size > size and is_worth_cutting(input)] if size else []
    cuttable = ends(large) if ends else {input: input for input in large}
    pieces: list[Piece] = []
    for input in inputs:
        start, end = input.span or (0, input.size)
        if cuttable and input.size > size and input in cuttable:
            input = cuttable[input]._replace()  # each mention of a file is an input of its own
            pieces += (
                Piece(n, input, at, min(at + size, end)) for n, at in enumerate(range(start, end, size), len(pieces))
            )
        else:
            pieces.append(Piece(len(pieces), input, start, end))
    return pieces
