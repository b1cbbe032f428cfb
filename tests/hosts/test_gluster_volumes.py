"""Jobs on the real GlusterFS of scripts/cluster."""

import contextlib
import json
import os
import re

import pytest
from harness import PMUX, eventually, shell, write
from job_tools import at_gate, finished, gate, numbers, open_gate, script, started

NODES = ("n1", "n2", "n3")
ON_HOSTS = "--hosts=n[1-3]"  # without it, a small job of known commands is done on the client


@pytest.fixture
def upload(cluster):
    folders = []

    def upload(volume, files):
        folders.append(cluster.upload(volume, *write(files)))
        return folders[-1]

    yield upload
    cluster.on("client", "rm", "-rf", *folders)


def small_files(count=12):
    return {f"f{index:02}": numbers(50, index) for index in range(count)}


def text_of(files):
    return "".join(files.values()).encode()


def gluster(cluster, *words, **settings):
    return cluster.on("n1", "gluster", "--mode=script", "volume", *words, **settings).stdout.decode()


def on_brick(path):
    return path.replace("/mnt/", "/bricks/", 1)


def holder_of(cluster, path):
    [node] = [node for node in NODES if cluster.on(node, "test", "-s", on_brick(path), status=None).returncode == 0]
    return node


@contextlib.contextmanager
def unmounted(cluster, volume, hosts):
    for host in hosts:
        cluster.on(host, "umount", f"/mnt/{volume}")
    try:
        yield
    finally:
        for host in hosts:
            cluster.on(host, "mount", "-t", "glusterfs", f"n1:/{volume}", f"/mnt/{volume}")


def from_the_client(cluster):
    return (cluster.script, "on", "client", PMUX)


@pytest.mark.parametrize("volume", ["dist", "repl", "arb", "ec", "shard"])
def test_every_kind_of_volume(cluster, upload, volume):
    files = {"big": numbers(1_400_000), "empty": "", **small_files(6), "unended": "7"}
    top = upload(volume, files)
    for options in ([], [ON_HOSTS]):
        assert cluster.pmux(*options, "--mapper=(cksum)", top) == shell('for f; do cksum <"$f"; done', *files)
        command = "grep 7 | cut -c1 | sort | uniq -c"
        assert cluster.pmux(*options, "--pipe", command, top) == shell(f'cat "$@" | {command}', *files)
    assert cluster.pmux(ON_HOSTS, "--mapper=md5sum", top) == cluster.on("client", "sh", "-c", f"md5sum {top}/*").stdout


def test_tasks_go_to_their_files(cluster, upload):
    top = upload("dist", small_files(4))
    for name in small_files(4):
        holder = holder_of(cluster, path := f"{top}/{name}")
        assert cluster.pmux("--mapper=(hostname)", path).decode() == f"{holder}\n"
        assert cluster.pmux("--lookup", path).decode() == f"location: {holder}:{on_brick(path)}\n"
    assert b"100% read from local bricks" in cluster.on("client", PMUX, "--stats", "--mapper=(cat)", path).stderr
    assert cluster.pmux("--storage=local", "--mapper=(hostname)", path) == b"client\n"


def test_lookup_names_every_replica(cluster, upload):
    path = upload("repl", {"f": "x\n"}) + "/f"
    assert sorted(cluster.pmux("--lookup", path).decode().splitlines()) == [
        f"location: {node}:{on_brick(path)}" for node in NODES
    ]


def received(cluster):
    return int(re.search(rb"eth0: *(\d+)", cluster.on("client", "cat", "/proc/net/dev").stdout)[1])


def test_neither_input_nor_shuffle_passes_through_the_client(cluster, upload):
    top = upload("dist", {f"f{index}": numbers(500_000) for index in range(9)})
    cluster.on("client", "bash", "-c", 'for f in "$0"/*; do dd if=$f iflag=nocache count=0; done', top)
    before = received(cluster)
    counts = cluster.pmux("--mapper=(cat)", "--reducer=(wc -l)", "--num-r=3", top)
    assert sum(map(int, counts.split())) == 4_500_000 and received(cluster) - before < 3_000_000


def test_hosts_that_cannot_reach_each_other_shuffle_through_the_client(cluster):
    names = write({f"f{index}": numbers(100_000) for index in range(6)})
    mapper = "--mapper=(touch $PMUX_HOST.here; until [ -e n2.here -a -e n3.here ]; do sleep 0.02; done; cat)"
    cluster.on("n2", "ip", "route", "add", "prohibit", "10.77.0.3")
    try:
        counts = cluster.pmux("--hosts=n2,n3", mapper, "--reducer=(wc -l)", "--num-r=4", *names)
    finally:
        cluster.on("n2", "ip", "route", "del", "prohibit", "10.77.0.3")
    assert sum(map(int, counts.split())) == 600_000


@pytest.mark.parametrize("mapper", ["grep -H .", "wc -l", "md5sum", "awk '{print FILENAME}'", "stat -c %n", "gawk 1"])
def test_commands_print_the_names_that_were_typed(cluster, upload, mapper):
    names = ["a b", "x>)<POSIX(y):n1:z", "back\\slash", "new\nline", os.fsdecode(b"\xff"), "é"]
    top = upload("dist", dict.fromkeys(names, "text\n"))
    cluster.on("client", "ln", "-s", "a b", f"{top}/link")
    for paths in ([f"{top}/{name}" for name in [*names, "link"]], names):
        inside = ("client", "env", "-C", top, f"PWD={top}")
        expected = cluster.on(*inside, "bash", "-c", f'for f; do {mapper} "$f"; done', "bash", *paths).stdout
        assert cluster.on(*inside, PMUX, ON_HOSTS, "--mapper", mapper, *paths).stdout == expected


def test_a_command_that_writes_does_so_through_the_mount(cluster, upload):
    top = upload("dist", files := small_files(6))
    probe = script("probe", 'echo "$1"; readlink /proc/self/fd/0; ls -l /proc/$$/fd; env')
    assert b"/bricks/" not in cluster.pmux("--mapper", probe, top)
    cluster.pmux("--mapper=(cat >/dev/null; echo spoilt >/dev/stdin)", top, status=None)
    assert cluster.on("client", "sh", "-c", f"cat {top}/*").stdout == text_of(files)
    cluster.pmux("--mapper=sed -i 2,99d", top)
    cluster.pmux("--mapper=gzip", top)
    assert cluster.on("client", "sh", "-c", f"zcat {top}/*").stdout.decode() == numbers(6, 0)


def test_servers_with_no_mount(cluster, upload):
    top = upload("dist", files := small_files(6))
    sharded = upload("shard", {"big": numbers(900_000)})
    replicated = upload("repl", files)
    script("tool", 'cat "$1"; [[ $(hostname) == n? ]]')
    with contextlib.ExitStack() as stack:
        for volume in ("dist", "shard", "repl"):
            stack.enter_context(unmounted(cluster, volume, NODES))
        assert cluster.pmux("--file=tool", "--mapper=tool", top) == text_of(files)
        assert cluster.pmux(ON_HOSTS, "--mapper=wc -l", f"{top}/f01").decode() == f"50 {top}/f01\n"
        assert cluster.pmux("--mapper=(wc -l; hostname)", sharded) == b"900000\nclient\n"
        assert cluster.pmux("--mapper=(cat)", replicated) == text_of(files)
        assert b"big" in cluster.on("client", PMUX, ON_HOSTS, sharded, status=1).stderr
        for writer in ("gzip", "sed -i 1d"):
            assert b"f00" in cluster.on("client", PMUX, "--mapper", writer, f"{top}/f00", status=1).stderr
    assert cluster.on("client", "sh", "-c", f"cat {top}/*").stdout == text_of(files)


def test_without_root(cluster, upload, unprivileged_pmux):
    top = upload("dist", files := small_files(6))
    as_user = ("as", "client", unprivileged_pmux)
    assert cluster.control(*as_user, "--mapper=(cat)", top).stdout == text_of(files)
    printed = cluster.control(*as_user, "--mapper=(id -un; hostname)", f"{top}/f03").stdout.decode()
    assert printed == f"lab\n{holder_of(cluster, f'{top}/f03')}\n"
    cluster.on("client", "chmod", "600", f"{top}/f03")
    assert b"f03" in cluster.control(*as_user, "--mapper=(cat)", top, status=1).stderr


def test_a_client_with_no_mount(cluster, upload):
    top = upload("dist", files := small_files())
    with unmounted(cluster, "dist", ["client"]):
        assert cluster.pmux("--locator-host=n2", top) == text_of(files)
        assert cluster.pmux("--locator-host=n2", "--expand-glob", "--mapper=grep -c .", f"{top}/f0*") == b"50\n" * 10
        assert b"absent" in cluster.on("client", PMUX, "--locator-host=n2", f"{top}/absent", status=1).stderr


def test_glusterfs_storage_refuses_other_files(cluster):
    assert b"plain" in cluster.on("client", PMUX, "--storage=glusterfs", *write({"plain": "x"}), status=1).stderr


@contextlib.contextmanager
def own_volume(cluster, *layout):
    """For a test that does a volume harm. Yields its name."""
    name = f"own{os.urandom(3).hex()}"
    gluster(cluster, "create", name, *(word.format(f"/bricks/{name}") for word in layout), "force")
    gluster(cluster, "start", name)
    hosts = ("client", *NODES)
    try:
        for host in hosts:
            cluster.on(host, "sh", "-c", f"mkdir /mnt/{name} && mount -t glusterfs n1:/{name} /mnt/{name}")
        yield name
    finally:
        for host in hosts:
            cluster.on(host, "umount", "-l", f"/mnt/{name}", status=None)
        gluster(cluster, "stop", name, "force", status=None)
        gluster(cluster, "delete", name, status=None)


def test_a_stale_replica_is_never_believed(cluster):
    with own_volume(cluster, "replica", "3", "n1:{}", "n2:{}", "n3:{}") as volume:
        gluster(cluster, "set", volume, "cluster.self-heal-daemon", "off")
        top = cluster.upload(volume, *write({f"f{index}": "old\n" for index in range(9)}))
        cluster.on("n3", "sh", "-c", f"kill -9 $(cat /run/gluster/vols/{volume}/n3*.pid)")
        cluster.on("client", "sh", "-c", 'for f in "$0"/*; do echo new 1<>"$f"; done', top)
        gluster(cluster, "start", volume, "force")
        eventually(lambda: "Online               : N" not in gluster(cluster, "status", volume, "detail"))
        eventually(lambda: b"n3:" in cluster.pmux("--lookup", f"{top}/f0"), 60)
        for options in (["--hosts=n3", "--mapper=grep ."], ["--hosts=n3", "--mapper=(cat)"], ["--mapper=(cat)"]):
            assert cluster.pmux(*options, top) == b"new\n" * 9
        assert cluster.on("n3", "cat", f"{on_brick(top)}/f0").stdout == b"old\n"


def test_a_stopped_brick_fails_the_job_by_every_route(cluster):
    with own_volume(cluster, "n1:{}", "n2:{}") as volume:
        top = cluster.upload(volume, *write({f"f{index}": "x\n" for index in range(20)}))
        shell(f"mkdir -p bound links repos/inner; ln -s {top} link; ln -s {top} repos/whole; ln -s {top} repos/inner/d")
        cluster.on("n2", "sh", "-c", f"kill -9 $(cat /run/gluster/vols/{volume}/n2*.pid)")
        eventually(lambda: cluster.on("client", "ls", top).stdout.count(b"\n") < 20)
        bound = f"mount --bind {top} bound"
        for line in (
            f"pmux {top}/*",
            f"pmux $(ls {top}/* | head -1)",
            f"find {top} -type f | pmux --files-from=-",
            f"find {top} -name absent | pmux --files-from=-",
            "pmux link/",
            "pmux --expand-glob 'l*k/*'",
            f"ln -s {top}/* links; pmux --follow-links links",
            f"{bound}; pmux bound",
            f"{bound}; umount -l /mnt/{volume}; pmux bound/*",
        ):
            line = line.replace("pmux", f"{PMUX} --output=result")
            done = cluster.on("client", "unshare", "--mount", "bash", "-c", line, status=1)
            assert b"brick" in done.stderr and not os.path.exists("result"), line
        for repo in ("whole", "inner"):
            spec = {"pipeline": {"name": "out"}, "input": {"pfs": {"repo": repo, "glob": "/"}}}
            write({"spec.json": json.dumps(spec | {"transform": {"cmd": ["true"]}})})
            done = cluster.on("client", PMUX, "pipeline", "run", "--repos=repos", "spec.json", status=1)
            assert b"brick" in done.stderr and not os.path.lexists("repos/out")
        assert cluster.pmux("--keep-going", top, status=3)
        assert cluster.pmux(*write({"elsewhere": "y\n"})) == b"y\n"


def test_files_that_a_rebalance_moves_during_the_job(cluster):
    files = {f"f{index}": numbers(600_000, index) for index in range(4)}
    with own_volume(cluster, "n2:{}") as volume:
        top = cluster.upload(volume, *write(files))
        # The first file is moved while it is being read, and the rest before they are opened.
        mapper = f"--mapper=(read -r line; echo $line; {gate()}; cat)"
        with started("--hosts=n2", "--jobs=1", mapper, top, program=from_the_client(cluster)) as job:
            at_gate()
            gluster(cluster, "add-brick", volume, f"n3:/bricks/{volume}", "force")
            removal = ("remove-brick", volume, f"n2:/bricks/{volume}")
            gluster(cluster, *removal, "start")
            ask = ("gluster", "volume", *removal, "status")  # it fails while the rebalance is starting
            eventually(lambda: b"completed" in cluster.on("n1", *ask, status=None).stdout, 90)
            assert holder_of(cluster, f"{top}/f0") == "n3"
            open_gate()
            status, output, errors = finished(job)
    assert status == 0, errors
    assert output == text_of(files)


def test_a_host_is_cut_off_during_a_job_on_replicas(cluster, upload):
    top = upload("repl", files := small_files())
    wait = "until [ -e go.reached ]; do sleep 0.02; done"
    mapper = f"--mapper=(cat; if [ $PMUX_HOST = n3 ]; then {gate()}; else {wait}; fi)"
    with started("--jobs=1", "--host-timeout=3", mapper, top, program=from_the_client(cluster)) as job:
        at_gate()
        # Only SSH is cut: GlusterFS itself would hold up every read for most of a minute.
        block = ("rule", "add", "ipproto", "tcp", "sport", "22", "blackhole")
        cluster.on("n3", "ip", *block)
        try:
            status, output, errors = finished(job)
            eventually(lambda: cluster.on("n3", "pgrep", "-f", "go.reached", status=None).returncode == 1)
        finally:
            cluster.on("n3", "ip", "rule", "del", *block[2:])
    assert status == 0 and output == text_of(files) and "n3" in errors


@pytest.fixture
def own_disks(cluster):
    """A folder with other files on each host: one of its own, and a copy of one that all have."""
    top = f"/scratch/test-{os.urandom(4).hex()}"
    for node in NODES:
        cluster.on(node, "sh", "-c", f"mkdir -p {top}/d; cd {top}; hostname | gzip >d/{node}.gz; echo all >d/copy")
    yield top
    for node in NODES:
        cluster.on(node, "rm", "-r", top)


def test_host_globs(cluster, own_disks):
    assert cluster.pmux(f"n[1-3]:{own_disks}") == b"all\nn1\nall\nn2\nall\nn3\n"
    printed = cluster.pmux("grep", "n", f"n[2-3]:{own_disks}/*/*.gz").decode()
    assert printed == "".join(f"{node}:{own_disks}/d/{node}.gz:{node}\n" for node in NODES[1:])


def test_bbfs_counts_copies_once(cluster, own_disks):
    bricks = ["--storage=bbfs", *(f"--brick={node}:{own_disks}" for node in NODES)]
    assert cluster.pmux(*bricks, "d/*") == b"all\nn1\nn2\nn3\n"
    assert cluster.pmux(*bricks, "--mapper=(hostname)", "d/n2.gz") == b"n2\n"
    assert cluster.pmux(*bricks, "--lookup", "d/copy").count(b"location: ") == 3
    assert b"nothing*" in cluster.on("client", PMUX, *bricks, "nothing*", status=1).stderr


def test_the_cache_stays_beside_the_data(cluster, upload):
    top = upload("dist", files := small_files())
    job = ("client", PMUX, "--cache", "--root-dir=/scratch/" + os.path.basename(top), "--stats", "--mapper=(cat)", top)
    assert cluster.on(*job).stdout == text_of(files)
    cluster.on("client", "sh", "-c", f"echo more >>{top}/f11")
    again = cluster.on(*job)
    assert again.stdout == text_of(files) + b"more\n" and b" 11 cache hits" in again.stderr
