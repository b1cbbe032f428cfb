"""Child processes that carry on in this interpreter, which saves them its start-up and imports."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Iterable
from typing import Callable


def fork(work: Callable[[], None], close: Iterable[int] = ()) -> int:
    """The child leads a new session, and never returns."""
    if pid := os.fork():
        return pid
    status = 70
    try:
        os.setsid()
        gc.freeze()  # scanning the parent's objects would copy all their pages
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        for fd in close:
            os.close(fd)
        work()
        status = 0
    except BaseException:
        sys.excepthook(*sys.exc_info())
        sys.stderr.flush()
    finally:
        os._exit(status)


def socket_pair() -> tuple[int, int]:
    import _socket  # the public module takes several milliseconds to import

    ends = _socket.socketpair()
    for end in ends:
        end.setsockopt(_socket.SOL_SOCKET, _socket.SO_SNDBUF, 1 << 20)
    return ends[0].detach(), ends[1].detach()
