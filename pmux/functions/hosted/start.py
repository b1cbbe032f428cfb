"""The subprocess's script. Unlike the rest, it must run on any Python.

usage: start.py PYTHON_TAG PARCEL MODULE:FUNCTION [NUMBER...]
"""

import os
import sys

DONE = 86  # not 0, with which users' code could end the process half way


def main(tag: str, parcel: str, role: str, *numbers: str) -> None:
    # What users' functions print goes to standard error, and they read nothing.
    source, output = open(os.dup(0), "rb", 1 << 20), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[0] = os.path.abspath(f"{__file__}/../../../..")
    is_shipped, users_wish = not os.path.isabs(parcel), sys.dont_write_bytecode
    # The next task must not compile the shipped modules again, whatever the user wants for their own.
    sys.dont_write_bytecode = users_wish and not is_shipped
    import pmux  # noqa: F401

    if is_shipped:
        import json

        sys.path += [path for path in json.loads(source.readline()) if path not in sys.path]
    else:
        del sys.path[0]  # it may hold namesakes of the standard library's modules
    if tag == sys.implementation.cache_tag:
        if is_shipped:
            import cloudpickle  # noqa: F401
        from pmux.functions.hosted.roles import play

        module, name = role.split(":")
        function = getattr(__import__(module, fromlist=[name]), name)
        sys.dont_write_bytecode = users_wish
        play(function, parcel, list(map(int, numbers)), source, output)
    else:
        from pmux.worker.stages.python_links import failure_line

        here = f"{sys.executable} is {sys.implementation.cache_tag}"
        output.write(failure_line(f"cannot load your functions: they need {tag}, but {here} (see --python)"))
    for stream in (output, sys.stdout, sys.stderr):
        stream.flush()
    # Users' modules that were imported, and not copied, may have files to close.
    (os._exit if is_shipped else sys.exit)(DONE)


if __name__ == "__main__":
    main(*sys.argv[1:])
