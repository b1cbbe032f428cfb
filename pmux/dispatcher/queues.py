"""Pieces that wait for a slot, queued by the set of hosts that should run them."""

import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

from pmux.dispatcher.costs import cost_of
from pmux.dispatcher.instructions import Policy
from pmux.worker.wire.protocol import LOCAL, STREAM, Piece, Place

MOST_DECLINES = 8  # among hosts that are all alike, so that a file none can read fails soon


class Queue:
    def __init__(self, hosts: tuple[str, ...], stealable: bool) -> None:
        self.hosts = hosts
        self.stealable = stealable  # other hosts can read its pieces, though more slowly
        self.numbers: deque[int] = deque()  # may hold pieces that have since been taken
        self.cost = 0  # of the pieces that are waiting
        self.full_cost = 0  # the most that `cost` has been
        self.batches = 0
        self.unlisted = set(hosts)  # hosts that do not have it among their turns


class WorkQueues:
    """Every operation takes constant time for each piece that it moves."""

    def __init__(self, pieces: Sequence[Piece], policy: Policy) -> None:
        self.costs = [cost_of(piece) for piece in pieces]
        self.waiting = 0
        self.woken: set[str] = set()  # hosts that have been given something to do
        self.alone: set[int] = set()  # pieces that may not share a task
        self._lost: set[str] = set()
        self._declined: dict[int, set[str]] = {}
        self.pieces = pieces
        self._policy = policy
        self._allowed = frozenset(policy.hosts)
        self._queue_of: list[Queue | None] = [None] * len(pieces)
        self._queues: dict[tuple[tuple[str, ...], bool], Queue] = {}
        self._usual_queue: dict[Place, Queue | None] = {}
        self._turns: dict[str, deque[Queue]] = defaultdict(deque)

    def hosts(self) -> list[str]:
        return list(self._turns)

    def stealable_queues(self) -> Iterator[Queue]:
        return (queue for queue in self._queues.values() if queue.cost and queue.stealable)

    def queue_of(self, number: int) -> Queue | None:
        return self._queue_of[number]

    def put(self, number: int, first: bool = False) -> bool:
        """False if no host is left that could run it."""
        queue = self._route(self.pieces[number])
        if queue is None:
            return False
        (queue.numbers.appendleft if first else queue.numbers.append)(number)
        if not queue.cost:
            self.woken.update(queue.hosts)
            for host in queue.unlisted:
                self._turns[host].append(queue)
            queue.unlisted = set()
        queue.cost += self.costs[number]
        queue.full_cost = max(queue.full_cost, queue.cost)
        self._queue_of[number] = queue
        self.waiting += 1
        return True

    def decline(self, numbers: Sequence[int], host: str) -> bool:
        """Always true: `put` tells when no host is left."""
        for number in numbers:
            self._declined.setdefault(number, set()).add(host)
        return True

    def _route(self, piece: Piece) -> Queue | None:
        place = piece.input.place
        if piece.input.size == STREAM and not piece.input.spooled:
            return self._queue((LOCAL,), stealable=False)
        if piece.number in self._declined or self._policy.sticky:
            return self._choose(piece, self._declined.get(piece.number, set()))
        if place not in self._usual_queue:
            self._usual_queue[place] = self._choose(piece, set())
        return self._usual_queue[place]

    def _choose(self, piece: Piece, declined: set[str]) -> Queue | None:
        place, policy = piece.input.place, self._policy
        holders = [host for host in place.holders if not policy.hosts or host in self._allowed]
        fallback = (policy.hosts or (place.last_resort,)) if place.shared and len(declined) < MOST_DECLINES else ()
        for tier in (holders, fallback):
            hosts = tuple(host for host in tier if host not in self._lost and host not in declined)
            if hosts and policy.sticky:
                identity = f"{piece.input.inode or piece.input.path}:{piece.start}".encode(errors="replace")
                return self._queue((max(hosts, key=lambda host: _affinity(identity, host)),), stealable=False)
            if hosts:
                return self._queue(hosts, stealable=bool(place.mount) and not declined)
        return None

    def _queue(self, hosts: tuple[str, ...], stealable: bool) -> Queue:
        if (hosts, stealable) not in self._queues:
            self._queues[hosts, stealable] = Queue(hosts, stealable)
        return self._queues[hosts, stealable]

    def next_queue(self, host: str) -> Queue | None:
        """The host's queues take turns, but one that no other host serves comes first."""
        turns = self._turns[host]
        for stealable in (False, True):
            own = self._queues.get(((host,), stealable))
            if own and own.cost:
                return own
        while turns and not turns[0].cost:
            turns.popleft().unlisted.add(host)
        turns.rotate(-1)
        return turns[-1] if turns else None

    def first(self, queue: Queue) -> int:
        while self._queue_of[queue.numbers[0]] is not queue:
            queue.numbers.popleft()
        return queue.numbers[0]

    def take(self, queue: Queue, budget: float, most: int) -> list[int]:
        """At least one piece, and more while they fit."""
        taken: list[int] = []
        while queue.cost and len(taken) < most:
            number = self.first(queue)
            budget -= self.costs[number]
            if taken and (budget < 0 or number in self.alone or taken[0] in self.alone):
                break
            self.remove(queue.numbers.popleft())
            taken.append(number)
        queue.batches += 1
        return sorted(taken)  # a task that pauses for its turn must not hold back an earlier piece

    def remove(self, number: int) -> None:
        queue = self._queue_of[number]
        assert queue
        queue.cost -= self.costs[number]
        self._queue_of[number] = None
        self.waiting -= 1

    def lose(self, host: str) -> list[int]:
        """Take out the pieces that were waiting for this host and others that are lost."""
        self._lost.add(host)
        self._usual_queue.clear()
        orphans: list[int] = []
        for queue in self._turns[host]:
            if queue.cost and self._lost.issuperset(queue.hosts):
                for number in queue.numbers:
                    if self._queue_of[number] is queue:
                        self.remove(number)
                        orphans.append(number)
                queue.numbers.clear()
        return orphans


def _affinity(identity: bytes, host: str) -> int:
    # CRC is linear, so the multiplication is what makes hosts rank differently for each file.
    return (zlib.crc32(identity) ^ zlib.crc32(host.encode())) * 0x9E3779B97F4A7C15 % (1 << 64)


def large_first(costs: Sequence[int], slots: int) -> Iterable[int]:
    """Input order, but for the few pieces that would make a long tail. The first stays, to start the output."""
    threshold = sum(costs) // (slots * 4)
    large = [number for number, cost in enumerate(costs) if cost > threshold or number == 0]
    large.sort(key=lambda number: (number > 0, -costs[number].bit_length()))
    moved = set(large)
    return [*large, *(number for number in range(len(costs)) if number not in moved)]
