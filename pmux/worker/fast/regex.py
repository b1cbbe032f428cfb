"""Regular expressions on Polars, whose engine is the one in ripgrep."""

from __future__ import annotations

import polars as pl

from ..wire.steps import Grep


def grep(step: Grep, block: bytes) -> bytes | None:
    """None if the block is not UTF-8, or the expression is more than the engine will compile."""
    pattern = ("(?mi)" if step.ignore_case else "(?m)") + step.regex
    try:
        text = pl.Series([block[:-1]], dtype=pl.Binary).cast(pl.String)
        if step.only_matching:
            found = text.str.extract_all(pattern)[0]
        else:
            lines = text.str.split("\n")[0]
            matched = lines.str.contains(pattern)
            found = lines.filter(~matched if step.invert else matched)
    except pl.exceptions.PolarsError:
        return None
    if found.is_empty():
        return b""
    output: bytes = found.str.join("\n").cast(pl.Binary)[0]
    return output + b"\n"
