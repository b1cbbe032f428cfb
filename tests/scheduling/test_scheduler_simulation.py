import random
from collections import Counter

import pytest
from simulation import Faults, Simulation

from pmux.dispatcher.instructions import Policy
from pmux.dispatcher.outlet import MOST_UNPRINTED
from pmux.engine.cutter import cut
from pmux.plan.model import Plan
from pmux.worker.wire.protocol import LOCAL, Input, Place
from pmux.worker.wire.steps import Intake, Program

HOSTS = [f"n{number}" for number in range(6)]
MB = 1 << 20


def plan(pure=False, shrinks=False, **program):
    return Plan(Program(Intake(), (), **program), pure_mapper=pure, pure_reducer=pure, shrinks=shrinks)


def held_by(*holders, shared=True):
    return Place(holders, ("/brick",) * len(holders), "/mnt" if shared else "", shared)


def files(places, size=MB):
    return cut([Input(f"f{n}", f"/mnt/f{n}", size, place=place) for n, place in enumerate(places)])


def flat(printed):
    return [number for numbers in printed for number in numbers]


def each_piece_is_in_one_place(simulation):
    scheduler = simulation.scheduler
    if scheduler._reducers and scheduler._reducers.all_finished:
        return
    running = [n for number, a in scheduler._slots.running.items() if (a.twin or 0) < number for n in a.numbers]
    queued = [n for n in range(len(simulation.pieces)) if scheduler._queues.queue_of(n)]
    held = [n for output in scheduler.outlet.maps._held.values() for n in output.pieces]
    assert len({*running, *queued, *held}) == len(running) + len(queued) + len(held)
    assert len(running) + len(queued) + len(held) + scheduler.outlet.maps.head == len(simulation.pieces)
    assert scheduler._queues.waiting == len(queued)


def random_job(seed):
    rng = random.Random(seed)
    shared = rng.random() < 0.7
    inputs = [
        Input(
            f"f{number}",
            f"/mnt/f{number}",
            rng.choice([0, 100, MB, 30 * MB]),
            place=held_by(*sorted(rng.sample(HOSTS, rng.randint(1 - shared, 3))), shared=shared),
        )
        for number in range(rng.randint(0, 40))
    ]
    policy = Policy(
        retries=rng.choice([0, 2]),
        keep_going=rng.random() < 0.3,
        hosts=tuple(HOSTS) if rng.random() < 0.3 else (),
        sticky=rng.random() < 0.15,
    )
    reduces = rng.random() < 0.6
    job = plan(
        pure=rng.random() < 0.5,
        shrinks=reduces and rng.random() < 0.3,
        reducer=() if reduces else None,
        partitions=rng.choice([1, 3, 20]) if reduces else 1,
        joinable=rng.random() < 0.5,
        any_order=reduces and rng.random() < 0.3,
    )
    names = [input.name for input in inputs]
    faults = Faults(
        losses={host: rng.uniform(0, 4) for host in rng.sample(HOSTS, rng.randint(0, 4))},
        slowness={rng.choice(HOSTS): rng.choice([1, 50])},
        unreadable={(host, name) for host in HOSTS for name in names if rng.random() < 0.03},
        failures=Counter({name: rng.randint(1, 4) for name in names if rng.random() < 0.02}),
        delay=rng.choice([0.001, 0.3]),
        duplicates=0.2,
        reader_rate=rng.choice([float("inf"), 200 * MB]),
    )
    pieces = cut(inputs, 0 if policy.keep_going else rng.choice([0, 8 * MB]))
    return Simulation(
        job,
        pieces,
        policy,
        rng.randint(1, 3),
        lambda piece: 0.01 + (piece.end - piece.start) / 50e6,
        faults,
        seed,
        output_size=rng.choice([1, 100 * MB]),
    )


def may_fail(simulation, input, failures):
    able = set(input.place.holders)
    if input.place.shared:
        able.update(simulation.policy.hosts or [LOCAL])
    able = {host for host in able - simulation.lost if (host, input.name) not in simulation.faults.unreadable}
    return not able or failures[input.name] > simulation.policy.retries


@pytest.mark.parametrize("first_seed", range(0, 1200, 200))
def test_random_faults_give_the_exact_result_or_a_true_failure(first_seed):
    endings = Counter()
    for seed in range(first_seed, first_seed + 200):
        simulation = random_job(seed)
        failures = simulation.faults.failures.copy()
        simulation.run(each_step=each_piece_is_in_one_place)
        endings[simulation.succeeded] += 1
        program, pieces = simulation.plan.program, simulation.pieces
        for piece in pieces:
            assert piece.input.name not in simulation.skipped or may_fail(simulation, piece.input, failures), seed
        wanted = [piece.number for piece in pieces if piece.input.name not in simulation.skipped]
        if not simulation.succeeded:
            if simulation.ending.input:
                assert may_fail(simulation, simulation.ending.input, failures), seed
            else:
                assert "lost" in simulation.ending.trouble.message, seed
            if program.reducer is None:
                assert flat(simulation.printed) == wanted[: len(flat(simulation.printed))], seed
        elif program.reducer is None:
            assert flat(simulation.printed) == wanted, seed
        else:
            inputs_of_reducers = [sorted(fed) if program.any_order else list(fed) for fed in simulation.printed]
            assert inputs_of_reducers == [wanted] * program.partitions, seed
    assert endings[True] > 100 and endings[False] > 10


def test_tasks_run_on_holders_and_replicas_share_the_load():
    pieces = files([held_by("n0", "n1", "n2")] * 90 + [held_by("n3")] * 30)
    ran_on = Simulation(plan(), pieces, Policy(), 2, lambda piece: 1.0).run().ran_on
    assert ran_on == {(host, True): 30 for host in ("n0", "n1", "n2", "n3")}


def test_a_large_file_does_not_make_a_long_tail():
    sizes = [MB] * 40 + [30 * MB]
    pieces = cut([Input(f"f{number}", "/f", size) for number, size in enumerate(sizes)])
    assert Simulation(plan(), pieces, Policy(), 3, lambda piece: piece.end / MB).run().now < 31


def test_idle_hosts_take_a_slow_hosts_queue():
    pieces = files([held_by(host) for host in HOSTS[:3] for _ in range(20)])
    simulation = Simulation(plan(), pieces, Policy(), 1, lambda piece: 0.5, Faults(slowness={"n0": 20})).run()
    assert simulation.succeeded and simulation.now < 25  # n0 alone would take 200
    assert simulation.ran_on["n1", False] and simulation.ran_on["n2", False]


@pytest.mark.parametrize(("pure", "least", "most"), [(True, 0, 15), (False, 500, 510)])
def test_only_a_task_with_no_side_effects_is_started_twice(pure, least, most):
    pieces = files([Place()] * 12, size=8 * MB)
    policy = Policy(hosts=tuple(HOSTS[:3]))
    simulation = Simulation(plan(pure), pieces, policy, 1, lambda piece: 0.5, Faults(slowness={"n0": 1000})).run()
    assert flat(simulation.printed) == list(range(12))
    assert least <= simulation.now < most


def test_a_slow_reader_holds_the_job_back():
    faults = Faults(reader_rate=10 * MB)
    simulation = Simulation(plan(), files([Place()] * 100), Policy(), 2, lambda piece: 0.2, faults, 0, 50 * MB).run()
    assert flat(simulation.printed) == list(range(100))
    assert simulation.most_unprinted <= 2 * MOST_UNPRINTED  # of 5 GB


def test_small_files_go_out_in_batches():
    simulation = Simulation(plan(), files([Place()] * 5000, size=2000), Policy(), 2, lambda piece: 0.001).run()
    assert flat(simulation.printed) == list(range(5000))
    assert simulation.tasks < 150
