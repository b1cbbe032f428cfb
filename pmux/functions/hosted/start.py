"""The subprocess's script: `start.py PYTHON_TAG ROLE [ARGUMENT...]`. Unlike the rest, it must run on any Python."""

import json
import os
import sys

DONE = 86  # not 0, with which users' code could end the process half way


def main() -> None:
    # The next task must not compile the shipped modules again, whatever the user wants for their own.
    users_wish, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    from pmux.worker.stages.python_links import failure_line

    # What users' functions print goes to standard error, and they read nothing.
    source, output = open(os.dup(0), "rb", 1 << 20), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path += [path for path in json.loads(source.readline()) if path not in sys.path]
    if sys.argv[1] == sys.implementation.cache_tag:
        import cloudpickle  # noqa: F401

        from pmux.functions.hosted.roles import play

        sys.dont_write_bytecode = users_wish
        failure = play(sys.argv[2], sys.argv[3:], source, output)
    else:
        here = f"{sys.executable} is {sys.implementation.cache_tag}"
        failure = f"cannot load your functions: they need {sys.argv[1]}, but {here} (see --python)"
    output.write(failure_line(failure) if failure else b"")
    for stream in (output, sys.stdout, sys.stderr):
        stream.flush()
    os._exit(DONE)


if __name__ == "__main__":
    main()
