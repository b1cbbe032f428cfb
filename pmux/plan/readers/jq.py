"""jq: whether it treats each JSON value alone, and its built-in form."""

import re
from collections.abc import Sequence

from pmux.plan.languages.jq_compiler import compiled
from pmux.plan.options import Arguments
from pmux.plan.traits import FILTER, KNOWN_FILTER, Charset, Traits

_LONG = {"raw-output": "r", "compact-output": "c", "sort-keys": "S", "ascii-output": "a", "monochrome-output": "M"}
# Built-ins that see other input or the host, unless a dot makes the word a field's name.
_LOOKS_AROUND = re.compile(r"(?<![.\w])(input|halt|env|ENV|now|import|include|module|get_|\w*localtime|debug|stderr)")


def read(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = Arguments(args, "rcSaM", _LONG)
    unknown = FILTER._replace(may_write=False, files=("-",) if "-" in args else ())
    if not arguments.understood or len(arguments.operands) != 1:
        return unknown
    if _LOOKS_AROUND.search(arguments.operands[0]):
        return unknown._replace(why="its filter looks beyond one value")
    keys = set(arguments.keys)
    builtin = None if "a" in keys else compiled(arguments.operands[0], "r" in keys, "c" in keys and "S" not in keys)
    return KNOWN_FILTER._replace(role="values", builtin=builtin, why="a JSON value may span lines")
