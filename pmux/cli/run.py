"""`pmux [OPTIONS] FILE...`: the main job, and the questions that take its place."""

import pmux
from pmux.cli import flags
from pmux.cli.command import Subcommand, Values
from pmux.cli.config import input_names, options_from
from pmux.cli.console import Console, print_lines
from pmux.cli.subcommands import SUBCOMMANDS
from pmux.engine.output import write_output
from pmux.engine.targets import check_followed
from pmux.errors import InputsSkipped

_QUESTIONS = ("status", "lookup", "show_joblog", "explain")


def run(values: Values) -> int:
    if values.get("version"):
        print_lines([f"pmux {pmux.__version__}"])
        return 0
    options = options_from(values)
    flags.check_companions(values)
    if question := next((name for name in _QUESTIONS if values.get(name)), None):
        from pmux.cli import questions

        status: int = getattr(questions, question)(options, values)
        return status
    names = input_names(values)
    if values.get("follow"):
        from pmux.cli.follow import run_following

        check_followed(options, names, values.get("state"))
        return run_following(options, names, values)
    console = Console(values)
    with console.job(options) as job:
        job.check_commands()
        inputs = job.find(names).inputs
        if not write_output(job, inputs, names):
            console.print(job, job.output(inputs))
    return InputsSkipped.status if job.skipped else 0


command = Subcommand(
    run,
    [
        *flags.job_flags(),
        flags.files_argument(),
    ],
    usage="[OPTIONS] FILE...",
    summary="Run the mapper on each FILE, on the host that holds it, and the reducer on all their outputs. "
    "The result is what the shell would print. FILE is a file, a folder, HOST:GLOB, or - for standard input."
    "\n\n\b\nSubcommands, each with its own --help:\n"
    + "\n".join(f"  pmux {name:9}{summary}" for name, summary in SUBCOMMANDS.items()),
    examples=[
        "pmux --mapper='grep ERROR' /mnt/logs/*.log",
        """pmux --mapper='grep GET | cut -d" " -f9' --reducer='sort | uniq -c' logs/""",
        """pmux --pipe 'cut -d" " -f1 | sort | uniq -c | sort -rn | head' access.log*""",
        "pmux grep -i timeout 'web[01-20]:/var/log/syslog*'",
    ],
    statuses="0 every input was processed; 1 the job failed; 2 wrong usage; "
    "3 --keep-going skipped something; 128+N signal N.",
)
