"""The shuffle between hosts, and hosts that are lost on the way."""

import contextlib
import signal
import socket
import ssl
from pathlib import Path

import pytest
from harness import eventually, pmux, write
from job_tools import at_gate, finished, gate, numbers, open_gate, send, started

from pmux.dispatcher.credentials import make_credentials
from pmux.worker.wire.channel import encode
from pmux.worker.wire.protocol import Read, Source

HOSTS = ["--hosts=h[1-3]", "--jobs=1"]
# No task ends until every host has one, so each holds map outputs.
ON_EVERY_HOST = "touch $SERVER.here; until [ -e h1.here -a -e h2.here -a -e h3.here ]; do sleep 0.02; done"
TLS_ALERT = b"\x15\x03"
routes = pytest.mark.parametrize("route", ["direct", "relay"])


@pytest.fixture
def files(folder):
    return write({f"in/{index}": numbers(60_000, index * 1000) for index in range(9)})


def listening_ports(trio):
    return [port for server in trio.values() for state, port, _ in server.sockets() if state == "listening"]


def held_in_the_reducers(*options):
    return started(*HOSTS, "--num-r=3", f"--mapper=({ON_EVERY_HOST}; cat)", f"--reducer={gate()}; cksum", *options)


@routes
def test_the_result_is_that_of_one_machine(trio, transport, files, route):
    with held_in_the_reducers(*transport, f"--shuffle={route}", *files) as job:
        at_gate()
        if route == "relay":
            assert not any(server.sockets() for server in trio.values())
        else:
            eventually(lambda: {s[2] for s in trio["h1"].sockets()} & set(listening_ports(trio)))
        open_gate()
        assert finished(job) == (0, pmux("--num-r=3", "--reducer=cksum", *files), "")


def ask_as_a_stranger(port, context):
    plain = socket.create_connection(("127.0.0.1", port), timeout=30)
    with plain, context.wrap_socket(plain) if context else plain as peer:
        # A holder of the secret would be told that there is no such output.
        peer.sendall(encode(Read(1, 0, Source("h1", "output", 0, 100), 0, 0)))
        return peer.recv(1 << 16)


def test_the_port_serves_only_the_job_and_closes_with_it(trio, files):
    anonymous, of_another_job = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    of_another_job.load_cert_chain(*write({"other.pem": make_credentials()}))
    for context in (anonymous, of_another_job):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with held_in_the_reducers(*files) as job:
        at_gate()
        eventually(lambda: len(listening_ports(trio)) == 3)
        ports = listening_ports(trio)
        for context in (None, anonymous, of_another_job):
            with contextlib.suppress(ssl.SSLError, ConnectionError):
                reply = ask_as_a_stranger(ports[0], context)
                assert reply == b"" or (context is None and reply.startswith(TLS_ALERT))
        open_gate()
        assert finished(job) == (0, pmux("--num-r=3", "--reducer=cksum", *files), "")
    table = Path("/proc/net/tcp")
    eventually(lambda: not any(f"0100007F:{port:04X} 00000000:0000 0A" in table.read_text() for port in ports))


@contextlib.contextmanager
def lost(server, how):
    if how == "crashed":
        server.crash()
        yield
        return
    frozen = server.processes()
    send(frozen, signal.SIGSTOP)
    try:
        yield
    finally:
        send(frozen, signal.SIGCONT)
    eventually(lambda: not server.processes() and not server.leftovers())


losses = pytest.mark.parametrize("how", ["crashed", "frozen"])


@losses
@pytest.mark.parametrize("rest", [[], ["--reducer=(cksum)"], ["--reducer=(cksum)", "--num-r=3"]])
def test_a_host_lost_while_mapping(trio, transport, files, how, rest):
    # It is lost half way through its second task, when the output of its first has been counted.
    halt = f"if [ $SERVER = h2 ] && ! mkdir second 2>/dev/null; then {gate()}; fi"
    wait = "[ $SERVER = h2 ] || until [ -e go.reached ]; do sleep 0.02; done"
    mapper = f"--mapper=({wait}; cat; {halt})"
    with started(*transport, *HOSTS, "--host-timeout=3", mapper, *rest, *files) as job:
        at_gate()
        with lost(trio["h2"], how):
            status, output, errors = finished(job)
    assert status == 0 and "h2" in errors
    assert output == pmux(*rest, *files)


@losses
@routes
def test_a_host_lost_while_reducing(trio, transport, files, how, route):
    mapper = f"--mapper=({ON_EVERY_HOST}; cat; touch $PMUX_FILE.mapped)"
    reducer = f"--reducer=echo begun; [ $SERVER != h2 ] || touch h2.reducing; {gate()}; cksum"
    with started(
        *transport, *HOSTS, "--host-timeout=3", "--num-r=3", f"--shuffle={route}", mapper, reducer, *files
    ) as job:
        eventually(lambda: Path("h2.reducing").exists() and len(list(Path("in").glob("*.mapped"))) == len(files))
        with lost(trio["h2"], how):
            open_gate()
            status, output, errors = finished(job)
    assert status == 0 and "h2" in errors
    assert output == pmux("--num-r=3", "--reducer=echo begun; cksum", *files)


def test_with_no_host_left_the_job_fails(trio, transport, files):
    with started(*transport, *HOSTS, f"--mapper=({ON_EVERY_HOST}; {gate()})", "--reducer=wc -l", *files) as job:
        at_gate()
        for server in trio.values():
            server.crash()
        status, output, errors = finished(job)
    assert (status, output) == (1, b"") and all(name in errors for name in trio)


@pytest.mark.parametrize(("options", "expected"), [([], 1), (["--keep-going"], 3)])
def test_a_lost_hosts_own_files_are_never_passed_over(trio, files, options, expected):
    mapper = f"--mapper=(if [ $SERVER = h2 ]; then {gate()}; fi; echo $SERVER)"
    with started(*options, mapper, f"h[1-3]:{Path('in/0').resolve()}") as job:
        at_gate()
        trio["h2"].crash()
        status, output, errors = finished(job)
    assert status == expected and "h2:" in errors and b"h2" not in output
