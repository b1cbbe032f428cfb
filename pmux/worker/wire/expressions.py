"""Expressions over the lines of a block."""

# Annotations are not postponed here, because NamedTuple would compile each one at every start.
from typing import Literal, NamedTuple, Union

from .homes import runs_in


class FieldTest(NamedTuple):
    """An awk comparison of a field with a constant: a whole number (0 or more) or a string."""

    field: int
    operator: Literal["==", "!=", "<", "<=", ">", ">="]  # strings take only the first two
    value: Union[int, bytes]


@runs_in("stages.fields", "awk_stage", "awk", "fields")
class Awk(NamedTuple):
    """`TEST && TEST {print $A, $B}`. Field 0 is the line, and field -1 is `$NF`."""

    printed: tuple[int, ...]
    tests: tuple[FieldTest, ...] = ()
    separator: bytes = b""  # one ASCII byte; empty for runs of blanks


Compiled = Awk
