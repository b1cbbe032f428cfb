import random

import pytest
from overflow_simulation import OverflowSimulation
from simulation import Faults

from pmux.dispatcher.instructions import Policy
from pmux.dispatcher.outlet import MOST_UNPRINTED
from pmux.engine.cutter import cut
from pmux.plan.model import Plan
from pmux.worker.wire.protocol import Input, Place
from pmux.worker.wire.steps import Intake, Program

HOSTS = ["n0", "n1", "n2", "n3"]
MB = 1 << 20
ROOM = 32 * MB


def random_job(seed):
    """Every file is on a mount and a host is always left, so it must succeed."""
    rng = random.Random(seed)
    places = [Place((rng.choice(HOSTS),), ("/brick",), "/mnt", True) for _ in range(rng.randint(1, 30))]
    pieces = cut([Input(f"f{n}", f"/mnt/f{n}", rng.choice([100, 8 * MB]), place=p) for n, p in enumerate(places)])
    sizes = [rng.choice([0, 100, 20 * MB, ROOM, 100 * MB, 900 * MB]) for _ in pieces]
    reduces, pure = rng.random() < 0.6, rng.random() < 0.5
    program = Program(
        Intake(),
        (),
        reducer=() if reduces else None,
        partitions=rng.choice([1, 1, 3]) if reduces else 1,
        joinable=rng.random() < 0.5,
    )
    policy = Policy(ordered=reduces or rng.random() < 0.6, hosts=tuple(HOSTS) if rng.random() < 0.3 else (), room=ROOM)
    faults = Faults(
        losses={host: rng.uniform(0, rng.choice([2, 20])) for host in rng.sample(HOSTS, rng.randint(0, 3))},
        slowness={rng.choice(HOSTS): rng.choice([1, 10])},
        delay=rng.choice([0.001, 0.1]),
        reader_rate=rng.choice([float("inf"), 150 * MB]),
    )
    plan = Plan(program, pure_mapper=pure, pure_reducer=pure)
    return OverflowSimulation(plan, pieces, policy, rng.randint(1, 2), sizes, faults, seed)


def joined(sources):
    stretches = []
    for source in sources:
        if source.size and stretches and stretches[-1][1] == source.start:
            stretches[-1][1] = source.end
        elif source.size:
            stretches.append([source.start, source.end])
    return stretches


def check(simulation):
    simulation.run(longest=2000)
    assert simulation.succeeded, simulation.ending
    assert all(task.host in simulation.lost for task in simulation.live.values()), "tasks outlive the job"
    total, printed = simulation.offsets[-1], simulation.printed
    if not simulation.policy.ordered:
        assert all(end in simulation.offsets for _, end in joined(printed)), "two outputs are mixed"
        printed = sorted(printed, key=lambda source: source.start)
    assert joined(printed) == ([[0, total * simulation.plan.program.partitions]] if total else [])
    for read in simulation.inputs_of_reducers.values():
        assert joined(read) == ([[0, total]] if total else [])
    # Outputs wait for the reader, the reducer, or earlier ones; and each slot may add two, of up to 1.5 rooms.
    assert simulation.most_held <= 3 * MOST_UNPRINTED + 3 * ROOM * simulation.slots * (len(HOSTS) + 1)


@pytest.mark.parametrize("first_seed", range(0, 600, 200))
def test_overflowing_tasks_print_all_once_and_in_order_within_bounded_scratch(first_seed):
    overflows = reruns = 0
    for seed in range(first_seed, first_seed + 200):
        simulation = random_job(seed)
        try:
            check(simulation)
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error
        overflows += bool(simulation.overflows)
        reruns += bool(simulation.repeated)
    assert overflows > 160 and reruns > 10
