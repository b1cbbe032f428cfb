"""The scheduler's output side: what goes to the reducers and the reader, and how much may wait for them."""

from collections import deque
from collections.abc import Iterator, Sequence

from pmux.dispatcher.instructions import Deliver, Fail, Instruction, Policy, Release, Resume
from pmux.dispatcher.reducers import Reducers
from pmux.dispatcher.sequence import Checksum, Sequencer, TaskOutput
from pmux.plan.model import Plan
from pmux.worker.wire.protocol import Piece

MOST_UNPRINTED = 256 << 20  # bytes of scratch, for outputs that are due and again for those that are not


class Outlet:
    """`out` takes its instructions. `keeps_outputs` means that map outputs stay on hosts, which may be lost."""

    def __init__(
        self,
        plan: Plan,
        pieces: Sequence[Piece],
        policy: Policy,
        reducers: Reducers | None,
        keeps_outputs: bool,
        checksum: Checksum,
        out: list[Instruction],
    ) -> None:
        program = plan.program
        self.maps = Sequencer(policy.ordered and not program.any_order, keeps_outputs, checksum)
        self.results = Sequencer(True, False, checksum)
        self.failure: Fail | None = None  # a mapper's, which counts only if the reducer reads that far
        self.has_let_go = False  # of map outputs, so the reducer cannot start again
        is_fold = plan.shrinks or (plan.fold is not None and not plan.fold.joins)
        # Whether map outputs are taken as they come, and then are gone.
        self.drains = not reducers or bool(policy.room and program.partitions == 1 and not (keeps_outputs or is_fold))
        self._pieces = pieces
        self._keep_going = policy.keep_going
        self._reducers = reducers
        self._out = out
        self._unprinted = self._unreduced = 0
        self._undelivered: deque[TaskOutput] = deque()
        self._blocked: dict[tuple[bool, int], Resume] = {}  # by whether it reduces, and its first piece
        self._passed_on: dict[bool, tuple[Resume, tuple[int, ...]]] = {}

    @property
    def is_mapped(self) -> bool:
        return self.maps.head == len(self._pieces) or self.failure is not None

    @property
    def is_backed_up(self) -> bool:
        """Whoever is to read the outputs that are due has fallen behind."""
        is_reducing = self._reducers is not None and not self._reducers.all_finished
        return self._unprinted > MOST_UNPRINTED or (is_reducing and self._unreduced > MOST_UNPRINTED)

    @property
    def is_full(self) -> bool:
        return self.is_backed_up or (self.drains and self.maps.held_bytes > MOST_UNPRINTED)

    def has_blocked(self, reducers: bool) -> bool:
        return any(reduces == reducers for reduces, _ in self._blocked)

    def block(self, resume: Resume, reduces: bool, first: int) -> None:
        self._blocked[reduces, first] = resume

    def start_again(self, reduces: bool, number: int) -> None:
        self._blocked.pop((reduces, number), None)
        if unfinished := (self.results if reduces else self.maps).start_again(number):
            self._out.append(Release(unfinished))

    def add_map_output(self, output: TaskOutput) -> None:
        reducers = self._reducers
        for due in self.maps.add(output):
            if not reducers:
                self._deliver(due, self._pieces[due.pieces[0]])
                continue
            self._note_passed(due, reduces=False)
            if due.source and due.size > due.repeated and not (reducers.all_finished or self.failure):
                reducers.add(due.source.after(due.repeated) if due.repeated else due.source)
                self._unreduced += (due.size - due.repeated) * self.drains
            elif due.source and due.size and self.drains:
                self._out.append(Release(due.source))
            if due.failure and not (self._keep_going or self.failure):
                self.failure, reducers.breaks_off = due.failure, True
        if reducers and self.is_mapped:
            reducers.map_phase_ended()

    def forget_reduced(self) -> None:
        """The reducers are to start again."""
        assert self._reducers
        self._reducers.sources, self._reducers.breaks_off, self.failure = [], False, None

    def add_result(self, output: TaskOutput) -> None:
        self._undelivered += self.results.add(output)

    def deliver_results(self, are_final: bool) -> None:
        """Until the map phase has ended well, only an output that is too large to hold is printed."""
        while self._undelivered and (are_final or not self._undelivered[0].is_whole):
            self._deliver(self._undelivered.popleft(), None)

    def _deliver(self, due: TaskOutput, piece: Piece | None) -> None:
        self._note_passed(due, reduces=piece is None)
        if due.source:
            self._unprinted += due.size
            self._out.append(Deliver(due.source, piece, due.repeated))

    def _note_passed(self, due: TaskOutput, reduces: bool) -> None:
        if self._blocked and (resume := self._blocked.pop((reduces, due.pieces[0]), None)):
            self._passed_on[reduces] = resume, due.pieces

    def resumable(self) -> Iterator[tuple[Resume, tuple[int, ...]]]:
        for reduces in list(self._passed_on):
            if not (self._unprinted > MOST_UNPRINTED if reduces else self.is_backed_up):
                yield self._passed_on.pop(reduces)

    def printed(self, size: int) -> None:
        self._unprinted -= size

    def reduced(self, attempt: int, count: int) -> None:
        assert self._reducers
        self.has_let_go = True
        for source in self._reducers.take_read(attempt, count):
            self._unreduced -= source.size
            self._out.append(Release(source))
