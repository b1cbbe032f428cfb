"""Every option that sets part of a job, defined once for all the subcommands, `--help` and the man pages."""

from collections.abc import Callable, Iterable
from typing import Any

from pmux.cli.command import WrongArguments
from pmux.cli.values import DURATION, SIZE


class Flag:
    """An option that `--help` lists under a heading. Its `type` is int, a Quantity, some choices, or one of click's."""

    def __init__(
        self,
        section: str,
        declarations: str,  # as click takes them
        help: str,
        metavar: str = "",
        type: Any = None,
        multiple: bool = False,
        hidden: bool = False,
    ) -> None:
        self.section, self.declarations, self.help, self.metavar = section, declarations, help, metavar
        self.type, self.multiple, self.hidden = type, multiple, hidden
        self.is_flag = not metavar
        words = declarations.replace("/", " ").split()
        self.spellings = [word for word in words if word[0] == "-"]
        self.name = words[0][2:].replace("-", "_") if words == self.spellings else words[-1]


def _section(title: str) -> Callable[..., Flag]:
    return lambda *details, **settings: Flag(title, *details, **settings)


def command_flags() -> list[Flag]:
    flag = _section("Commands")
    return [
        flag("--mapper", "Run this on each file (default: cat).", "CMD"),
        flag("--reducer", "Run this on all the map outputs, in input order.", "CMD"),
        flag("--pipe", "A whole one-liner: cat FILE... | CMD. pmux finds the split.", "CMD"),
        flag("--combiner", "Run this on each map output, before the shuffle.", "CMD"),
        flag("--stdin", "Do not add the file's name to the mapper."),
        flag("--file --ship-file ship_files", "Copy to every host's working folder.", "PATH", multiple=True),
        flag("--ok-exit", "Accept these statuses too, such as 1,2.", "LIST", multiple=True),
        flag("--num-r", "Run N reducers, each with its share of the keys.", "N", type=int),
        flag("--separator", "A line's key ends here (default: a tab).", "TEXT"),
        flag("--sort", "Give each reducer its lines sorted by key."),
        flag("--split", "The mapper treats each line alone: cut files this small.", "SIZE", type=SIZE),
        flag("--raw", "Do not decompress compressed files."),
    ]


def input_flags() -> list[Flag]:
    flag = _section("Input")
    return [
        flag("--files-from", "Read the names of inputs from LIST (- for standard input).", "LIST"),
        flag("--null", "Names in LIST end with NUL, not newline."),
        flag("--expand-glob", "Expand *, ? and ** in FILE, with no limit on the number of files."),
        flag("--follow-links", "Follow symbolic links met in folders."),
        flag("--include", "Only files whose name matches.", "GLOB", multiple=True),
        flag("--exclude", "No files whose name matches.", "GLOB", multiple=True),
        flag("--exclude-dir", "No folders whose name matches.", "GLOB", multiple=True),
        flag("--newer", "Only files changed within this time, such as 24h.", "AGE", type=DURATION),
        flag("--order", "mtime puts the oldest file first.", "given|mtime", type=("given", "mtime")),
    ]


def output_flags() -> list[Flag]:
    flag = _section("Output")
    return [
        flag("--output", "Replace FILE atomically, and only if the job succeeds.", "FILE"),
        flag("--output-each", "One file for each input, from {path}, {name} and {stem}.", "TEMPLATE"),
        flag("--unordered", "Print outputs as they finish."),
        flag("--tag", "Put FILE: before each line."),
    ]


def follow_flags() -> list[Flag]:
    flag = _section("Following")
    return [
        flag("--follow", "Keep running: take in appended lines, new files and rotation."),
        flag("--every", "Look for news this often (default: 1).", "SECONDS", type=DURATION),
        flag("--state", "Keep progress here, so that a restart counts each line once.", "DIR"),
    ]


def failure_flags() -> list[Flag]:
    flag = _section("Failure")
    return [
        flag("--retries", "Run a failed task up to N more times.", "N", type=int),
        flag("--timeout", "Fail a task that runs longer than this.", "SECONDS", type=DURATION),
        flag("--keep-going", "Skip inputs that fail, name them, and end with status 3."),
    ]


def speed_flags() -> list[Flag]:
    flag = _section("Speed")
    return [
        flag("--jobs", "Tasks at once on each host (default: its cores).", "N", type=int),
        flag("--nice", "Lower the commands' priority.", "N", type=int),
        flag("--optimize/--no-optimize", "--no-optimize runs the real programs, once for each file."),
        flag("--cache", "Keep map outputs, and map only what is new or changed."),
        flag("--cache-size", "The cache's cap on each host (default: 10G).", "SIZE", type=SIZE),
        flag("--ff", "Hand out N files with each task.", "N", type=int),
    ]


def storage_flags() -> list[Flag]:
    flag = _section("Hosts")
    kinds = ("local", "glusterfs", "bbfs")
    return [
        flag("--storage", "local, glusterfs or bbfs (default: by where the files are).", "KIND", type=kinds),
        flag("--brick -b bricks", "A folder of bbfs.", "HOST:/DIR", multiple=True),
        flag("--locator-host", "Find the files on this host's GlusterFS mount.", "HOST"),
        flag("--dask", "Run on this Dask scheduler's cluster; local starts one.", "ADDRESS"),
        flag("--env", "Pass a variable to every host.", "NAME[=VALUE]", multiple=True),
        flag("--shuffle", "relay sends it through this machine.", "direct|relay", type=("direct", "relay")),
    ]


def host_flags() -> list[Flag]:
    flag = _section("Hosts")
    return [
        flag("--hosts -h", "Run only on these hosts, such as a,b,n[01-20].", "LIST", multiple=True),
        flag("--user", "Log in as this user.", "NAME"),
        flag("--rsh", "Start workers with CMD HOST COMMAND, such as ssh.", "CMD"),
        flag("--python", "The hosts' interpreter (default: python3).", "PATH"),
        flag("--host-timeout", "Drop a host that is silent this long (default: 15).", "SECONDS", type=DURATION),
    ]


def report_flags() -> list[Flag]:
    flag = _section("Reports")
    return [
        flag("--progress/--no-progress", "Show a progress bar (default: on a terminal)."),
        flag("--stats", "Print files, bytes, local reads, cache hits and time per host."),
        flag("--verbose", "Print the plan, and each task as it ends."),
    ]


def setting_flags() -> list[Flag]:
    flag = _section("Settings")
    return [
        flag("--config-file -F", "Read defaults from FILE (default: ROOT/config.yml).", "FILE"),
        flag("--root-dir", "Keep job logs and the cache here (default: ~/.pmux).", "ROOT"),
        flag("--log-dir", "Keep job logs here (default: ROOT/log).", "DIR"),
        flag("--tmp-dir", "Scratch space on every host (default: $TMPDIR or /var/tmp).", "DIR"),
        flag("--debug", "Show a traceback with an error."),
    ]


def engine_flags() -> list[Flag]:
    """What any front end that runs a job takes, besides its own."""
    return [
        *failure_flags(),
        *speed_flags(),
        *host_flags(),
        *storage_flags(),
        *report_flags(),
        *setting_flags(),
    ]


def without(flags: Iterable[Flag], *names: str) -> list[Flag]:
    return [flag for flag in flags if flag.name not in names]


def files_argument() -> Flag:
    return Flag("", "files", "")


def check_companions(values: dict[str, Any]) -> None:
    for name, needed in (("every", "follow"), ("state", "follow"), ("html", "show_joblog")):
        if name in values and not values.get(needed):
            raise WrongArguments(f"--{name} needs --{needed.replace('_', '-')}")


def job_flags() -> list[Flag]:
    """Those of the main command, which are also the keys of the config file."""
    return [
        *command_flags(),
        *input_flags(),
        *output_flags(),
        *follow_flags(),
        *engine_flags(),
        Flag("Reports", "--explain", "Print the plan, and run nothing."),
        Flag("Reports", "--status", "Print each host's cores, Python and libraries."),
        Flag("Reports", "--lookup", "Print where each FILE is."),
        Flag("Reports", "--show-joblog", "List the jobs or, given an ID in place of FILE, one job's tasks."),
        Flag("Reports", "--html", "With --show-joblog ID, save the job's page as FILE.", "FILE"),
        Flag("Settings", "--version", "Print the version."),
        Flag("Settings", "--locator-port", "", "PORT", hidden=True),
        Flag("Settings", "--ipaddr", "", "ADDRESS", hidden=True),
        Flag("Settings", "--disable-plugins", "", hidden=True),
    ]
