"""pmux with its sizes scaled down, so that a few kilobytes are cut, batched, spilled and given to every library.

usage: miniature.py BLOCK_SIZE PIECE_SIZE LIBRARIES ARGUMENT...
LIBRARIES is none, numpy or all. The local worker is forked from this process, and so shares the changes.
"""

import sys
from importlib import import_module


def override(module_name, **values):
    module = import_module(f"pmux.{module_name}")
    for name, value in values.items():
        getattr(module, name)  # a renamed constant must not leave the tests quietly weaker
        setattr(module, name, value)


def shrink(block_size, piece_size, libraries):
    override("worker.stages.stream", BLOCK_SIZE=block_size, LONGEST_LINE=16 * block_size)  # before any module copies it
    override("worker.stages.sizes", PCRE2_FOR_LITERALS=0)
    if libraries != "none":
        override("worker.stages.sizes", NUMPY_FOR_KEYS=0, NUMPY_FOR_FIELDS=0, NUMPY_FOR_SCANS=0, STRINGZILLA=0)
    if libraries == "all":
        override("worker.stages.literals", _LEEWAY=4)
    override("worker.files.ranges", _PEEK=4)
    override("worker.tasks.pipeline", _FAN_OUT_BLOCK=4 * block_size)
    override("worker.stages.key_counts", MEMORY_BUDGET=40 * piece_size, TELLING_KEYS=block_size)
    override("dispatcher.costs", FILE_COST=1)
    override("engine.cutter", _SMALLEST_CUT=piece_size, _LARGEST_CUT=piece_size)
    override("dispatcher.outlet", MOST_UNPRINTED=4 * piece_size)
    override("engine.job", TASK_ROOM=piece_size)
    override("dispatcher.pace", _FIRST_BUDGET=2 * piece_size, _LEAST_BUDGET=piece_size)


if __name__ == "__main__":
    shrink(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
    del sys.argv[1:4]
    import_module("pmux.cli.main").main()
