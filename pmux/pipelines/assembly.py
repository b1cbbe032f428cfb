"""Joining the results of datums into a version of the output repo."""

import contextlib
import operator
import os
from collections.abc import Sequence
from functools import reduce

from pmux.engine.fingerprint import signature_of
from pmux.engine.messages import shown
from pmux.errors import PmuxError
from pmux.pipelines.datums import Datum
from pmux.pipelines.results import ResultFile, Results
from pmux.pipelines.snapshots import FOLDER, Entry, Snapshot
from pmux.pipelines.trees import digest_of, write_new


def assemble(datums: Sequence[Datum], results: Results, draft: str, old: Snapshot | None) -> list[Entry]:
    """A file that is as it was in `old` is linked, not written, and so keeps its time."""
    before = {entry.path: entry for entry in old.entries} if old else {}
    entries = []
    for path, parts in results.files([datum.key for datum in datums]):
        target = f"{draft}/{path}"
        if _is_folder(path, parts, datums):
            os.mkdir(target)
            entries.append(Entry(path, FOLDER))
            continue
        digest = parts[0].digest if len(parts) == 1 else digest_of(results.blocks(parts))
        mode = reduce(operator.and_, (part.mode for part in parts)) | 0o400
        same = before.get(path)
        if not (old and same and (same.digest, same.mode) == (digest, mode) and _linked(old, same, target)):
            write_new(target, results.blocks(parts), mode)
        facts = os.stat(target)
        entries.append(Entry(path, digest, facts.st_size, facts.st_mode & 0o777, signature_of(facts, is_linked=True)))
    return entries


def _is_folder(path: str, parts: Sequence[ResultFile], datums: Sequence[Datum]) -> bool:
    writers = {part.digest == FOLDER: part.position for part in parts}
    if len(writers) > 1:
        as_file, as_folder = (shown(datums[writers[is_folder]].label) for is_folder in (False, True))
        raise PmuxError(f"{as_file} wrote {shown(f'/pfs/out/{path}')} as a file, and {as_folder} as a folder")
    return True in writers


def _linked(old: Snapshot, entry: Entry, target: str) -> bool:
    source = f"{old.folder}/{entry.path}"
    with contextlib.suppress(OSError):
        if signature_of(os.lstat(source), is_linked=True) == entry.signature:
            os.link(source, target)
            return True
    return False
