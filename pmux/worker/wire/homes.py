"""Where the code of a step or a built-in is. It is imported only when a job needs it."""

from typing import Callable, NamedTuple, TypeVar

Kind = TypeVar("Kind", bound=type)


class Home(NamedTuple):
    module: str
    # For a built-in, it takes the built-in, its Command and the surroundings, and gives a Stage or None.
    # For any other step, it takes the step, the surroundings and the stream.
    function: str
    # The module of `fast` that it is sure to use, in a job that repays numpy for this work: "fields" or "keys".
    fast_module: str = ""
    work: str = ""


HOMES: dict[type, Home] = {}


def runs_in(*home: str) -> Callable[[Kind], Kind]:
    def register(kind: Kind) -> Kind:
        HOMES[kind] = Home(*home)
        return kind

    return register
