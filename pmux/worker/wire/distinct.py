"""Counting lines in a job that cannot start again if they prove not to repeat."""

# Annotations are not postponed here, because NamedTuple would compile each one at every start.
from typing import NamedTuple

from .folds import CountKeys
from .homes import runs_in


@runs_in("stages.distinct", "count_or_pass", "tally", "fields")
class CountOrPass(NamedTuple):
    """As `counter`, but stretches whose lines look distinct are passed on uncounted. See `Program.if_distinct`."""

    counter: CountKeys
