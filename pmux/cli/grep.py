"""`pmux grep`: grep's options, output and statuses, on pmux's inputs."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from functools import partial

from pmux.cli import flags
from pmux.cli.command import Subcommand, Values
from pmux.cli.config import input_names, options_from
from pmux.cli.console import Console
from pmux.engine.job import Job
from pmux.engine.kit import has_wildcard
from pmux.engine.options import Options
from pmux.engine.output import replace_file
from pmux.engine.targets import check_targets, chosen_targets
from pmux.errors import PmuxError
from pmux.plan.grep_call import VALUE_OPTIONS, GrepCall, group_separator, split_grep_call
from pmux.plan.model import Request
from pmux.plan.planner import plan_job
from pmux.plan.words import join

_LONGEST_PATTERN_ARGUMENT = 100_000


class _GrepConsole(Console):
    hides_errors = False

    def skipped(self, text: str) -> None:
        if not self.hides_errors:
            self.warning(text)


def run(values: Values) -> int:
    call = split_grep_call(values["passed_on"])
    flags.check_companions(values)
    names = input_names({**values, "files": call.files})
    with contextlib.ExitStack() as cleanup:
        words, shipped = _with_patterns(call, cleanup)
        options = _compiled(_with_selection(call, options_from(values)), words, shipped)
        if values.get("follow"):
            return _follow(call, options, names, values)
        console = _GrepConsole(values)
        console.hides_errors = call.no_messages
        job = cleanup.enter_context(console.job(options))
        job.check_commands()
        found = job.find(names)
        shows_names = len(names) > 1 or found.from_patterns if call.names is None else call.names
        request = _request(options, "-H" if shows_names else "-h", *["-l"] * call.quiet)
        chunks = cleanup.enter_context(contextlib.closing(job.output(found.inputs, partial(plan_job, request))))
        if call.quiet:
            if next(chunks, b""):
                return 0
        elif options.output is not None:
            check_targets(options, names, found.inputs, chosen_targets(options))
            replace_file(options.output, _if_complete(chunks, job))
        else:
            console.print(job, chunks)
    return 2 if job.skipped else int(not job.matched)


def _if_complete(chunks: Iterator[bytes], job: Job) -> Iterator[bytes]:
    yield from chunks
    if job.skipped:
        raise PmuxError("--output is not replaced, because not every input could be searched")


def _compiled(options: Options, words: tuple[str, ...], shipped: tuple[str, ...]) -> Options:
    return options._replace(
        mapper=join(("grep", *words)),
        ship_files=shipped,
        keep_going=True,
        subcommand=("grep", *words),
        vouched=frozenset({"grep"}),
        typed_names=True,
        salvages=True,
        between_files=group_separator(words),
    )


def _request(options: Options, *more: str) -> Request:
    """With the options that only the inputs settle."""
    return options.request()._replace(mapper=join((*options.subcommand, *more)))


def _follow(call: GrepCall, options: Options, names: list[str], values: Values) -> int:
    from pmux.cli.follow import followed, show

    def is_one_file(name: str) -> bool:
        return not os.path.isdir(name) if os.path.lexists(name) else not (has_wildcard(name) or ":" in name)

    shows_names = len(names) > 1 or not all(map(is_one_file, names)) if call.names is None else call.names
    request = _request(options, "-H" if shows_names else "-h")
    with followed(options, request, names, values) as (job, news):
        if call.quiet:
            return 0 if next(news, None) else 1
        show(news, None)
    return 2 if job.skipped else int(not job.matched)


def _with_selection(call: GrepCall, options: Options) -> Options:
    def given(name: str) -> list[str]:
        return [value for key, value in call.filters if key == name]

    listed = [os.fsdecode(line) for path in given("exclude-from") for line in _read(path).splitlines()]
    return options._replace(
        follow_links=options.follow_links or call.follow_links,
        include=(*options.include, *given("include")),
        exclude=(*options.exclude, *given("exclude"), *listed),
        exclude_dir=(*options.exclude_dir, *given("exclude-dir")),
    )


def _with_patterns(call: GrepCall, cleanup: contextlib.ExitStack) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """grep's words, and files to ship. Pattern files are read here, since the hosts may not have them."""
    words: list[str] = []
    shipped: list[str] = []
    remaining = iter(call.options)
    room = _LONGEST_PATTERN_ARGUMENT
    for word in remaining:
        if word != "-f":
            words += [word, next(remaining)] if word in VALUE_OPTIONS else [word]
            continue
        patterns = _read(next(remaining))
        room -= len(patterns)
        if not patterns:
            words += ["-f", os.devnull]
        elif room > 0 and b"\0" not in patterns:
            words += ["-e", os.fsdecode(patterns.removesuffix(b"\n"))]
        else:
            import tempfile

            copy = cleanup.enter_context(tempfile.NamedTemporaryFile(prefix="patterns-"))  # noqa: SIM115
            copy.write(patterns)
            copy.flush()
            shipped.append(copy.name)
            words += ["-f", os.path.basename(copy.name)]
    return tuple(words), tuple(shipped)


def _read(path: str) -> bytes:
    try:
        with open(os.dup(0) if path == "-" else path, "rb") as file:
            return file.read()
    except OSError as error:
        raise PmuxError(f"{path}: {error.strerror}") from None


def _sort_out(args: Sequence[str]) -> tuple[list[str], list[str]]:
    takes_value = {"--help": False} | {name: not flag.is_flag for flag in command.params for name in flag.spellings}
    ours: list[str] = []
    greps: list[str] = []
    remaining = iter(args)
    for word in remaining:
        if word == "--":
            greps += [word, *remaining]
            continue
        is_ours = word.startswith("--") and word.partition("=")[0] in takes_value
        wants_next = takes_value.get(word, False) if is_ours else _wants_next(word)
        value = next(remaining, None) if wants_next else None
        (ours if is_ours else greps).extend([word] if value is None else [word, value])
    return ours, greps


def _wants_next(word: str) -> bool:
    if word.startswith("--") or not word.startswith("-"):
        return word in VALUE_OPTIONS
    first_with_value = next((at for at, letter in enumerate(word) if at and f"-{letter}" in VALUE_OPTIONS), 0)
    return 0 < first_with_value == len(word) - 1


def _long_only(options: list[flags.Flag]) -> list[flags.Flag]:
    for option in options:
        for short in [name for name in option.spellings if not name.startswith("--")]:
            option.spellings.remove(short)
            option.declarations = " ".join(word for word in option.declarations.split() if word != short)
    return options


command: Subcommand = Subcommand(
    run,
    _long_only(
        flags.without(
            [*flags.input_flags(), *flags.output_flags(), *flags.follow_flags(), *flags.engine_flags()],
            *("null", "output_each", "tag", "keep_going", "cache", "cache_size", "shuffle"),
        )
    ),
    usage="[GREP OPTIONS] [OPTIONS] PATTERN FILE...",
    summary="grep -r on the hosts that hold the files, compressed ones included. "
    "Short options are grep's; pmux's own are given in long form.",
    examples=[
        "pmux grep -i 'connection reset' /mnt/logs",
        "pmux grep -c --newer=24h sshd 'web[01-20]:/var/log/auth.log*'",
        "pmux grep --follow ERROR 'web[01-20]:/var/log/app.log'",
    ],
    statuses="0 a line was selected; 1 none was; 2 trouble.",
    sort_out=_sort_out,
)
