"""Running grep's counts, line numbers and context on pieces, where some file is too large for one slot."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby

from pmux.dispatcher.events import Result
from pmux.engine.session import Session
from pmux.plan.model import Facts, Plan
from pmux.worker.files.compressed import SUFFIXES
from pmux.worker.wire.protocol import Input, Piece
from pmux.worker.wire.steps import AddNumbers, PrintFindings

_WORTH_CUTTING = 4 << 20
_DIGITS = b"0123456789"


class Seams:
    """Stands between a planner and the output of its plans. `skipped` is the job's own list."""

    def __init__(
        self, session: Session, inputs: Sequence[Input], planner: Callable[[Facts], Plan], skipped: Sequence[str]
    ) -> None:
        self.matched = False
        self._session = session
        self._inputs = inputs
        self._planner = planner
        self._skipped = skipped
        self._mending: PrintFindings | AddNumbers | None = None

    def plan(self, facts: Facts) -> Plan:
        plan, self._mending = self._planner(facts), None
        if self._repays(plan):
            from pmux.plan.seams import with_seams

            plan, self._mending = with_seams(plan, facts)
        return plan

    def _repays(self, plan: Plan) -> bool:
        options, inputs = self._session.options, self._inputs
        total = sum(input.size for input in inputs)
        if total <= _WORTH_CUTTING or options.split or options.cache or options.unordered:
            return False
        if plan.program.splittable:
            return True
        share = max(total // (4 * self._session.slots_for(inputs)), _WORTH_CUTTING)
        return any(input.size > share and not input.path.endswith(SUFFIXES) for input in inputs)

    def files(self, results: Iterable[Result]) -> Iterator[Iterator[bytes]]:
        """The output of each file in turn, or of the reducers."""
        for _, group in groupby(results, key=lambda result: id(result.piece and result.piece.input)):
            first = next(group)
            each = chain([first], group)  # noqa: B031
            if (
                self._mending is None
                or not first.piece
                or first.piece.end - first.piece.start >= first.piece.input.size
            ):
                yield (block for result in each for block in result.blocks)
            elif isinstance(self._mending, PrintFindings):
                yield self._printed(self._mending, each)
            else:
                yield _added(b"".join(result.blocks) for result in each)

    def _printed(self, step: PrintFindings, results: Iterable[Result]) -> Iterator[bytes]:
        from pmux.worker.stages.findings import print_findings

        blocks = (block for result in results if self._is_sound(result.piece) for block in result.blocks)
        for text in print_findings(step, None, blocks):
            self.matched = True
            yield text

    def _is_sound(self, piece: Piece | None) -> bool:
        """Once a piece has been lost, the lines of later ones cannot be numbered."""
        return not (piece and piece.start and piece.input.name in self._skipped)


def _added(outputs: Iterable[bytes]) -> Iterator[bytes]:
    lines = [line[:-1] for line in outputs if line]
    if lines:
        name = lines[0].rstrip(_DIGITS)
        yield b"%b%d\n" % (name, sum(int(line[len(name) :]) for line in lines))
