"""Many files in one folder are located by listing the bricks."""

import os
import threading

from harness import write

from pmux.storage.glusterfs import Volumes
from pmux.storage.search import find_files
from pmux.worker.files import pathinfo
from pmux.worker.files.bricks import list_brick
from pmux.worker.wire.protocol import Selector


def test_the_mount_is_asked_only_about_files_with_no_whole_copy_on_a_listed_brick(folder, monkeypatch):
    top = os.getcwd()
    names = write({f"mount/d/{n:03}": "text\n" for n in range(600)})
    os.makedirs("brick/d")
    for name in names:
        os.link(name, name.replace("mount", "brick"))
    for name in ("597", "598", "599"):
        os.unlink(f"brick/d/{name}")
    write({"brick/d/597": "text\n", "brick/d/598": "te"})
    os.chmod("brick/d/597", 0o1000)
    asked = []

    def attribute(path, name):
        asked.append(os.path.basename(path))
        return f"(<DISTRIBUTE:v> <POSIX({top}/brick):far:{path.replace('/mount/', '/brick/')}>)".encode()

    monkeypatch.setattr(pathinfo, "gluster_devices", lambda: [f"{top}/mount"])
    monkeypatch.setattr(pathinfo, "_THREADS", 1)
    monkeypatch.setattr("pmux.storage.glusterfs._get_attribute", attribute)
    start = threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (start(thread), thread.join()))
    volumes = Volumes((), lambda questions: [(list_brick(None, *arguments), "") for _, _, arguments in questions])
    inputs = find_files(["mount/d"], Selector(), False, None).inputs
    located = volumes.locate(inputs, lambda host: None)
    assert asked == ["000", "597", "598", "599"]
    assert {input.place.holders for input in located} == {("far",)}


def test_a_job_on_a_crowded_folder(cluster):
    files = {f"f{n:04}": f"{n}\n" for n in range(1500)}
    folder = cluster.upload("dist", *write(files))
    assert cluster.pmux("--mapper=cat", folder) == "".join(files.values()).encode()
    cluster.on("client", "rm", "-rf", folder)
