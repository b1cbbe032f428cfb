"""The stages that pmux puts between the mapper and the reducer."""

from pmux.plan.stages import Stage, added, system_command
from pmux.worker.wire.steps import EndLine, KeyPrefix, Partition

END_LINE = added("end line", "ends an unfinished last line", EndLine(), by_line=True)


def partition(parts: int, separator: bytes) -> Stage:
    return added("partition", f"deals lines out by key to {parts} reducers", Partition(parts, separator))


def sort_by_key(separator: bytes) -> Stage:
    note = "sorts by key, keeping the order of equal keys"
    fits_sort = len(separator) == 1 and separator.isascii() and separator != b"\0"
    sort = system_command("sort", "-s", "-t", separator.decode() if fits_sort else "\t", "-k1,1", "-S", "100M")
    if fits_sort:
        return added("--sort", note, sort)
    return added("--sort", note, KeyPrefix(separator), sort, system_command("cut", "-f2-"))
