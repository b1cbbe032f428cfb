import gzip
import os
import random
import signal
import socket
import subprocess
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import httpx
import pytest
from harness import eventually, is_running, shell, write
from web_harness import CREDENTIALS, Server, add_user


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    """The served folder's name has wildcards in it, and another folder's name begins with it."""
    top = tmp_path_factory.mktemp("gateway")
    (top / "da[t]a").mkdir()
    write({top / "secret.log": "secret\n", top / "da[t]a2/secret.log": "secret\n"})
    add_user(*CREDENTIALS, f"--root-dir={top}/root")
    return top


@pytest.fixture(scope="module")
def server(top):
    with Server(f"--root-dir={top}/root", f"--gateway={top}/da[t]a", "--max-jobs=3") as server:
        yield server


@pytest.fixture
def data(top, monkeypatch):
    shell('find "$1" -mindepth 1 -delete', top / "da[t]a")
    monkeypatch.chdir(top / "da[t]a")
    write({"a.log": "x\n", "b.log": "y\n"})
    return top / "da[t]a"


def raw_request(server, parameters, version="1.1"):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    password = b64encode(":".join(CREDENTIALS).encode()).decode()
    head = f"GET /pmux?{urlencode(parameters)} HTTP/{version}\r\nHost: localhost\r\nAuthorization: Basic {password}"
    connection.sendall(f"{head}\r\n\r\n".encode())
    return connection


def long_sleep():
    return f"sleep 600.{random.SystemRandom().randrange(10**9)}"


def wait_until_idle(server):
    eventually(lambda: server.get("/api/jobs?state=running").json()["total"] == 0)


def test_output_is_the_shells(server, data):
    rng = random.Random(8)
    words = [b"GET", b"\xff\x00", b"caf\xc3\xa9", b"\r", b"b"]
    for number in range(6):
        lines = (b" ".join(rng.choices(words, k=3)) + b"\n" for _ in range(rng.choice([0, 5, 200_000])))
        write({f"logs/{number}.txt": b"".join(lines)})
    for mapper, reducer in [("cat", ""), ("cut -d' ' -f2", "sort | uniq -c"), ("wc -l", ""), ("head -3", "tac")]:
        expected = shell(f'export LC_ALL=C; for f in "$1"/logs/*; do {mapper} "$f"; done | {reducer or "cat"}', data)
        for mode in ("on", "off"):
            response = server.job(mapper=mapper, reducer=reducer, file_glob="/logs/*.txt", detect_error=mode)
            assert (response.status_code, response.content) == (200, expected)


def test_get_and_both_kinds_of_form(server, data):
    fields = {"mapper": "cat", "file": ["/b.log", "a.log"]}
    assert server.client.post("/pmux", data=fields).text == "y\nx\n"
    assert server.client.post("/pmux?reducer=sort", data=fields).text == "x\ny\n"
    assert server.client.post("/pmux", files={"mapper": (None, "cat"), "file": (None, "/a.log")}).text == "x\n"
    assert server.client.post("/pmux", json=fields).status_code == 415
    assert server.client.post("/pmux", content=b"x" * (17 << 20)).status_code == 413


def test_the_habits_of_pmux_gw_clients(server, data):
    old = {"storage": "glusterfs", "locator_host": "localhost", "locator_port": "7076", "num_r": "0", "ff": "2"}
    assert server.job(mapper="'grep -h x'", file="/", **old).text == "x\n"
    assert server.job(mapper="'cat'|'cat'", file="/a.log", storage="local").text == "x\n"
    assert server.job(mapper="cat", file_glob="/{b,none,a}.l?g").text == "y\nx\n"
    assert sorted(server.job(mapper="cat", reducer="cat", num_r=3, file="/").text.split()) == ["x", "y"]


def test_shipped_files(server, data):
    write({"bin/shout": "#!/bin/sh\ntr a-z A-Z\n"})
    os.chmod("bin/shout", 0o755)
    assert server.job(mapper="shout", ship_file="/bin/shout", file="/a.log").text == "X\n"


@pytest.mark.parametrize(
    "name", ["-", "localhost:a.log", "~", "*.log", "[ab].log", "$(x) 'é\n", "\udcff", "..a", "{a,b}"]
)
def test_a_name_is_only_a_name(server, data, name):
    url = "/pmux?" + urlencode({"mapper": "cat", "file": os.fsencode(name)})
    assert server.get(url).status_code == 500
    write({name: gzip.compress(b"mine\n")})
    assert server.get(url).text == "mine\n"


@pytest.mark.parametrize(
    ("parameter", "path"),
    [
        ("file", "../secret.log"),
        ("file", "/../da[t]a2/secret.log"),
        ("file", "/../da[t]a/a.log"),
        ("file", "/link.log"),
        ("file", "/up/secret.log"),
        ("file", "/up/none"),
        ("file", "/sub/here/../secret.log"),
        ("file", "/a\0"),
        ("file", "/fifo"),
        ("file_glob", "../*"),
        ("file_glob", "/*.log"),
        ("file_glob", "/u*/secret.log"),
        ("file_glob", "/up/none*"),
        ("file_glob", "/s*/../../secret.log"),
        ("file_glob", "/{..,sub}/secret.log"),
        ("file_glob", "{a,b}" * 30),
        ("ship_file", "../secret.log"),
        ("ship_file", "/link.log"),
        ("ship_file", "/sub"),
    ],
)
def test_paths_cannot_leave_the_folder(server, data, parameter, path):
    os.mkdir("sub")
    os.mkfifo("fifo")
    for link, target in {"link.log": "../secret.log", "up": "..", "sub/here": "..", "sub/out": "../../da[t]a2"}.items():
        os.symlink(target, link)
    response = server.job(**{"mapper": "cat", "file": "/a.log", parameter: path})
    assert response.status_code == 400, response.text


def test_links_that_stay_within_are_followed_and_a_folders_are_not(server, data):
    os.mkdir("sub")
    os.symlink("../a.log", "sub/in")
    os.symlink("../../secret.log", "sub/out")
    Path("sub/own").write_text("z\n")
    assert server.job(mapper="cat", file=["/sub/in", "/sub/../b.log", "/sub"]).text == "x\ny\nz\n"


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("file=/a.log", "mapper is required"),
        ("mapper=cat", "file or file-glob"),
        ("mapper=cat&file=/a.log&hosts=localhost", "'hosts' is not a parameter"),
        ("mapper=cat&mapper=tac&file=/a.log", "only once"),
        ("mapper=cat&file=/a.log&num-r=x", "whole number"),
        ("mapper=cat&file=/a.log&num-r=99999", "between"),
        ("mapper=cat&file=/a.log&storage=bbfs", "storage takes"),
        ("mapper=cat&file=/a.log&detect-error=yes", "off or on"),
        ("mapper=cat%00&file=/a.log", "NUL"),
    ],
)
def test_bad_parameters_are_named(server, data, query, reason):
    response = server.get(f"/pmux?{query}")
    assert response.status_code == 400 and reason in response.text


FAILS_LATE = "f() { [[ $1 == *a.log ]] && echo first && return; until [[ -e ${1%/*}/go ]]; do sleep .02; done; echo boom >&2; return 7; }; f {}"  # noqa: E501


def test_output_streams_and_a_late_failure_breaks_it(server, data):
    with server.client.stream("GET", "/pmux", params={"mapper": FAILS_LATE, "file": "/", "ff": 1}) as response:
        chunks = response.iter_raw()
        assert (response.status_code, next(chunks)) == (200, b"first\n")
        write({"go": ""})
        with pytest.raises(httpx.RemoteProtocolError):
            list(chunks)
    report = server.get(f"/api/jobs/{response.headers['x-pmux-job']}").json()
    assert report["state"] == "failed" and report["failures"][0]["stderr"] == "boom\n"
    assert "b.log" in report["failures"][0]["rerun"]


def test_detect_error_and_http_1_0_wait_for_the_end(server, data):
    write({"go": ""})
    response = server.job(mapper=FAILS_LATE, file="/", detect_error="on")
    assert response.status_code == 500 and response.text.startswith("1\r\n") and "boom" in response.text
    with raw_request(server, {"mapper": FAILS_LATE, "file": "/"}, "1.0") as connection:
        assert connection.recv(12) == b"HTTP/1.1 500"


@pytest.mark.parametrize("mode", ["on", "off"])
def test_a_client_that_leaves_ends_its_job(server, data, mode):
    sleep = long_sleep()
    with raw_request(server, {"mapper": f"true; {sleep}", "file": "/a.log", "detect-error": mode}):
        eventually(lambda: is_running(sleep))
    eventually(lambda: not is_running(sleep))
    eventually(lambda: server.get("/api/jobs", params={"q": sleep}).json()["states"] == {"interrupted": 1})


def test_a_client_that_does_not_read_costs_no_memory(server, data):
    def peak():
        return int(Path(f"/proc/{server.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) << 10

    server.job(mapper="cat", file="/a.log")
    before = peak()
    parameters = {"mapper": "true; head -c 120000000 /dev/zero", "file": "/a.log"}
    with server.client.stream("GET", "/pmux", params=parameters) as response:
        assert sum(map(len, response.iter_raw())) == 120_000_000
    with raw_request(server, parameters) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
        eventually(lambda: server.get("/api/jobs?state=running").json()["jobs"][0]["progress"] == 1)
    wait_until_idle(server)
    assert peak() - before < 50 << 20


def test_past_the_limit_is_503_until_a_job_ends(server, data):
    wait_until_idle(server)
    sleeps = [long_sleep() for _ in range(3)]
    connections = [raw_request(server, {"mapper": f"true; {sleep}", "file": "/a.log"}) for sleep in sleeps]
    eventually(lambda: all(map(is_running, sleeps)))
    refused = server.job(mapper="cat", file="/a.log")
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert server.get("/existence").status_code == 204
    for connection in connections:
        connection.close()
    eventually(lambda: server.job(mapper="cat", file="/a.log").text == "x\n")
    wait_until_idle(server)


def test_fifty_clients_get_their_own_answers_or_503(server, data):
    with ThreadPoolExecutor(50) as pool:
        responses = list(pool.map(lambda n: server.job(mapper=f"sed s/x/{n}/", file="/a.log"), range(50)))
    answered = {n: response.text for n, response in enumerate(responses) if response.status_code != 503}
    assert len(answered) >= 3 and answered == {n: f"{n}\n" for n in answered}


def test_jobs_leave_no_descriptors_or_threads(server, data):
    def held():
        return [len(os.listdir(f"/proc/{server.process.pid}/{kind}")) for kind in ("fd", "task")]

    before = held()
    for mapper in ("cat", "false", "'") * 3:
        server.job(mapper=mapper, file="/a.log", detect_error="on")
    eventually(lambda: all(now <= then + 1 for now, then in zip(held(), before, strict=True)))


def test_history_has_the_gateways_jobs_and_who_asked(server, data, top):
    job = server.job(mapper="grep -v needle", file="/a.log").headers["x-pmux-job"]
    shell('"$1" --root-dir="$2" --mapper="grep -v needle" a.log', server.process.args[0], top / "root")
    [row] = server.get("/api/jobs?via=gateway&mapper=needle").json()["jobs"]
    assert (row["id"], row["user"], row["client"]) == (job, "ann", "127.0.0.1")
    assert job in server.get("/history?mapper=needle").text
    assert job not in server.get("/history?start-date=2013/04/01&end-date=2013/04/30").text


def test_stopping_the_server_ends_its_jobs_and_breaks_their_responses(data, top):
    sleep = long_sleep()
    with Server(f"--root-dir={top}/root", "--gateway=.") as server:
        url = f"{server.url}/pmux?" + urlencode({"mapper": f"true; {sleep}", "file": "/a.log"})
        with subprocess.Popen(["curl", "-s", "--noproxy", "*", "-u", ":".join(CREDENTIALS), url]) as curl:
            eventually(lambda: is_running(sleep))
            server.process.terminate()
            assert curl.wait(60) != 0
        assert server.process.wait(60) == 128 + signal.SIGTERM
        eventually(lambda: not is_running(sleep))
