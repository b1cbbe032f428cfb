"""Showing an exception in users' code, without pmux's own frames."""

import os
import traceback

_OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_MOST_FRAMES = 20
_LONGEST_MESSAGE = 2000


def explained(error: BaseException, with_type: bool = True) -> str:
    """The exception, and under it the calls that led there, the innermost last."""
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error.__cause__, StopIteration):  # a generator of pmux's has turned it into a RuntimeError
        error = error.__cause__
        frames += traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith((_OWN_FOLDER, "<frozen "))]
    parts = traceback.format_exception_only(error) if with_type else [str(error)]
    *place, summary = parts if isinstance(error, SyntaxError) else ["".join(parts)[:_LONGEST_MESSAGE]]
    calls = "".join([*traceback.format_list(theirs[-_MOST_FRAMES:]), *place])
    lines = f"{summary.rstrip()}\n{calls}".rstrip().split("\n")
    return "\n".join(line if line.isprintable() else ascii(line)[1:-1] for line in lines)
