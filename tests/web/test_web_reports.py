import json
import random

import pytest
from web_harness import EPOCH, begin_log, reducer, task, write_log

from pmux.errors import UsageError
from pmux.web.joblist import JobList, read_query
from pmux.web.report import JobReport
from pmux.web.tasks import MOST_FAILURES


def report(folder, tasks, seconds, **details):
    return JobReport(str(folder), write_log(folder, 1, tasks, seconds, **details)).data()


def listed(jobs, **parameters):
    return jobs.data(read_query(parameters))


EVEN = [task(second, 1, f"{second}-{slot}", slot=slot) for second in range(10) for slot in range(2)]


@pytest.mark.parametrize(
    ("tasks", "seconds", "finding"),
    [
        ([*EVEN, reducer(0, 10.1)], 10.1, "were busy 100%"),
        ([*EVEN, task(0, 30, "huge.gz", slot=2)], 30, "huge.gz (1.0 kB) took 30.0 s on n1"),
        ([*EVEN, reducer(0, 25)], 25, "Reducing went on for 15.0 s"),
        (EVEN, 20, "10.0 s passed after the last task"),
        ([task(8, 1), task(8, 1, slot=1), reducer(0, 9)], 9, "8.0 s passed before the first map"),
        ([*EVEN, *(task(at * 3, 3, host="n2") for at in range(4))], 12, "n2 is slow"),
        ([*EVEN, *(task(at * 2, 2, slot=3, status="failed") for at in range(5))], 10, "did not succeed (5) took 33%"),
    ],
)
def test_the_first_finding_is_the_cause(tmp_path, tasks, seconds, finding):
    data = report(tmp_path, tasks, seconds)
    assert finding in data["findings"][0]
    assert sum(data["phases"].values()) == pytest.approx(seconds)


def test_a_waiting_reducer_is_not_the_slowest_task(tmp_path):
    assert report(tmp_path, [*EVEN, reducer(0, 10.1)], 10.1)["slowest"][0]["kind"] == "map"


def test_retries_and_failures(tmp_path):
    tasks = [task(0, 1, status="lost"), task(0, 2, "b.log"), task(1, 2, host="n2"), task(3, 1, host="n2")]
    data = report(tmp_path, tasks, 4)
    assert [row.retry for row in data["tasks"]] == [False, False, True, False]
    assert (data["retries"], data["failure_count"], data["failures"][0]["slot"]) == (1, 1, None)


def test_of_very_many_failures_the_last_is_kept(tmp_path):
    data = report(tmp_path, [task(at, 1, str(at), status="failed") for at in range(500)], 500, state="failed")
    assert (data["failure_count"], len(data["failures"]), data["failures"][-1]["input"]) == (500, MOST_FAILURES, "499")


@pytest.mark.parametrize("seed", range(5))
def test_a_log_read_as_it_grows_gives_the_same_as_read_whole(tmp_path, seed):
    rng = random.Random(seed)
    tasks = [
        task(at, rng.randint(1, 9), rng.choice("ab\udcff"), host=rng.choice("xy"), status=rng.choice(["ok", "failed"]))
        for at in range(3000)
    ]
    job, log = begin_log(tmp_path, 1)
    lines = [json.dumps(record).encode() + b"\n" for record in tasks]
    lines.insert(rng.randrange(3000), rng.choice([b"\0\0\0\n", b"7\n", b'{"event":"task"}\n']))
    text = b"".join(lines)
    growing, rows, at = JobReport(str(tmp_path), job), [], 0
    with open(tmp_path / f"{job}.jsonl", "ab", buffering=0) as file:
        while at < len(text):
            at += file.write(text[at : at + rng.choice([1, 100, 300_000])])
            data = growing.data(since=len(rows))
            assert data["state"] == "running"
            rows += data["tasks"]
    log.close()
    whole = JobReport(str(tmp_path), job).data()
    assert [(row.host, row.input, row.seconds) for row in rows] == [
        (record["host"], record["inputs"][0], record["seconds"]) for record in tasks
    ]
    assert whole == growing.data() and whole["state"] == "interrupted"


def test_the_list_against_a_plain_sort(tmp_path):
    rng = random.Random(3)
    jobs = [
        {"seconds": seconds, "state": rng.choice(["ok", "failed"]), "command": rng.choice(["grep A", "cut", "grep b"])}
        for seconds in rng.sample(range(1000), 120)
    ]
    for number, job in enumerate(jobs):
        write_log(tmp_path, number, started=EPOCH + number, **job)
    listing = JobList(str(tmp_path))
    assert [row["seconds"] for row in listed(listing)["jobs"]] == [job["seconds"] for job in jobs[::-1][:100]]
    wanted = sorted(job["seconds"] for job in jobs if "grep" in job["command"] and job["state"] == "failed")
    found = listed(listing, q="GREP", state="failed", sort="seconds", offset="5", limit="10")
    assert (found["total"], [row["seconds"] for row in found["jobs"]]) == (len(wanted), wanted[5:15])
    assert listed(listing, **{"start-date": "2023/11/16", "end-date": "2023-11-13"})["total"] == 120
    with pytest.raises(UsageError, match="sort takes"):
        listed(listing, sort="colour")


def test_the_list_follows_the_folder_and_passes_over_damage(tmp_path):
    listing = JobList(str(tmp_path / "log"))
    assert listed(listing)["jobs"] == []
    ended = write_log(tmp_path / "log", 1)
    _, log = begin_log(tmp_path / "log", 2)
    log.write(task(0, 1, progress=0.25, stderr='"progress":0.9'))
    for number, text in enumerate(["", "\0", '{"event":"job"}\n', '{"event":"job","format":99}\n'], 3):
        (tmp_path / f"log/20231114-221320-{number:07}.jsonl").write_text(text)
    assert [(row["state"], row["progress"]) for row in listed(listing, sort="state")["jobs"]] == [
        ("ok", None),
        ("running", 0.25),
    ]
    log.close()
    (tmp_path / f"log/{ended}.jsonl").unlink()
    assert listed(listing, sort="files")["states"] == {"interrupted": 1}
