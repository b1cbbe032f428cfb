"""Which machines Dask is asked to prefer for which pieces."""

from collections.abc import Sequence
from functools import cache

from pmux.dispatcher.dask.fleet import Fleet
from pmux.worker.wire.protocol import Piece, Place

_ANYWHERE = "(dask)"


def is_same_machine(one: str, other: str) -> bool:
    """GlusterFS reports whichever of a server's short and full names it was given."""
    return f"{one}.".startswith(f"{other}.") or other.startswith(f"{one}.")


def plan_lanes(fleet: Fleet, pieces: Sequence[Piece], sticky: bool) -> dict[str, set[str]]:
    """Each lane's IP addresses: those of a server that holds files, or of a machine that has a cache."""
    members = fleet.usable()
    holders = sorted({holder for place in {piece.input.place for piece in pieces} for holder in place.holders})
    names = fleet.cluster.machine_names(members) if holders else {}
    near = {holder: {ip for ip, name in names.items() if is_same_machine(holder, name)} for holder in holders}
    lanes = {holder: ips for holder, ips in near.items() if ips}
    if sticky and not lanes:
        lanes = {member.ip: {member.ip} for member in members}
    return lanes or {_ANYWHERE: set()}


def seen_from(host: str, machine: str, pieces: Sequence[Piece]) -> tuple[Piece, ...]:
    """A pmux worker reads a brick only if it finds its own name among the file's holders."""

    @cache
    def renamed(place: Place) -> Place:
        return place._replace(holders=tuple(host if is_same_machine(name, machine) else name for name in place.holders))

    return tuple(
        piece._replace(input=piece.input._replace(place=renamed(piece.input.place)))
        if piece.input.place.holders
        else piece
        for piece in pieces
    )
