"""The check that lets C.UTF-8 stand in for a locale which the host lacks."""

from __future__ import annotations

from ..tasks.missing_locales import lacking_error
from ..wire.steps import RequireText
from .alphabets import is_common
from .stream import Stream, Surroundings, as_bytes, whole_lines


def require_text(step: RequireText, _surroundings: Surroundings, stream: Stream) -> Stream:
    for text in as_bytes(whole_lines(stream)):
        if not (text.isascii() if step.ascii_only else is_common(text)):
            raise lacking_error(step.movable)
        yield text
