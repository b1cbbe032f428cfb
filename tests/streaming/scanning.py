"""A follower's scans, made one at a time."""

import gzip
import os
import types
from pathlib import Path

from pmux.worker.follow import scan as tail_scan
from pmux.worker.follow import text as tail_text
from pmux.worker.follow.calls import scan_logs
from pmux.worker.follow.text import Log
from pmux.worker.wire.protocol import Selector

CONTEXT = types.SimpleNamespace(is_local=True)
LONG = "".join(f"line {number}\n" for number in range(1000))


class Reader:
    def __init__(self, *globs):
        self.globs, self.rows, self.since, self.notes, self.problems = globs, [], 0, [], []

    def scan(self, budget=1 << 30):
        answer = scan_logs(CONTEXT, self.globs, Selector(), os.getcwd(), self.rows, self.since, budget, False)
        self.rows, reads, notes, self.problems, self.since, self.behind, _ = answer
        self.notes += (note for _, note in notes)
        text = b""
        for position, start, _ in reads:
            log = Log(*self.rows[position])
            stored = Path(log.path).read_bytes()
            text += (gzip.decompress(stored) if log.packed else stored)[start : log.offset]
        return text.decode()

    def news(self):
        return "".join(self.scan() for _ in range(5))


def pass_time(monkeypatch):
    """From the call on, no file counts as just written."""
    monkeypatch.setattr(tail_text.Text, "is_young", False)
    monkeypatch.setattr(tail_text.Text, "is_newer_than", lambda text, nanoseconds: False)
    monkeypatch.setattr(tail_scan, "_LAST_WORDS", -(10**9))
