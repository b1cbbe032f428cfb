"""The config file, and turning the values of options into a job's Options and input names."""

import os
import sys
from typing import TYPE_CHECKING, Any

from pmux.cli.command import Values, WrongArguments
from pmux.cli.flags import job_flags
from pmux.cli.values import statuses
from pmux.engine.options import Options
from pmux.errors import PmuxError, UsageError

if TYPE_CHECKING:
    import click

# Keys as the Ruby pmux spells them, and the singular names of options that may be repeated.
_ALIASES = {"storage_name": "storage", "brick": "bricks", "file": "ship_files", "ship_file": "ship_files"}
_UNUSED_RUBY_KEYS = ("ruby", "program_name", "locator_port", "disable_plugins")
# An option on the command line sets aside these defaults, which could not be used with it.
_REPLACES = {
    "pipe": ("mapper", "reducer", "combiner", "sort"),
    "dask": ("hosts", "user", "rsh", "jobs", "python", "locator_host"),
    "hosts": ("dask",),
}


def config_file(given: Values) -> str | None:
    path: str = given.get("config_file") or os.path.join(given.get("root_dir", Options().root_dir), "config.yml")
    path = os.path.expanduser(path)
    return path if "config_file" in given or os.path.exists(path) else None


def with_defaults(context: "click.Context") -> Values:
    import click

    given = {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE
    }
    if (path := config_file(given)) is None:
        return given
    parameters = {parameter.name: parameter for parameter in context.command.params}
    replaced = {name for option in given for name in _REPLACES.get(option, ())}
    defaults = {}
    for name, value in _read(path).items():
        if name in parameters and value is not None and name not in replaced:
            defaults[name] = _converted(parameters[name], value, context, path)
    return defaults | given


def _read(path: str) -> dict[str, Any]:
    import yaml

    try:
        with open(path, "rb") as file:
            # Every value is read as the text it would be on the command line: `010` and `no` are host names too.
            settings = yaml.load(file, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise UsageError(f"{path}{f', line {mark.line + 1}' if mark else ''}: not valid YAML") from None
    if settings and not isinstance(settings, dict):
        raise UsageError(f"{path}: it must hold lines of the form `option: value`")
    known = {flag.name: flag for flag in job_flags()}
    switches = {name for name, option in known.items() if option.is_flag}
    named = {}
    for key, value in (settings or {}).items():
        name = key.strip(":- ").lower().replace("-", "_")
        name = _ALIASES.get(name, name)
        value = None if value in ("", "~", "null") else value
        if name.startswith("no_") and name[3:] in switches:
            name, value = name[3:], _opposite(value)
        if name not in known and name not in _UNUSED_RUBY_KEYS:
            raise UsageError(f"{path}: {key!r} is not an option of pmux")
        named[name] = value
    return named


def _opposite(value: Any) -> Any:
    """Anything but a truth value stays, to be refused like any other."""
    import click

    try:
        return str(not click.BOOL.convert(value, None, None)) if isinstance(value, str) else value
    except click.BadParameter:
        return value


def _converted(parameter: "click.Parameter", value: Any, context: "click.Context", path: str) -> Any:
    import click

    if parameter.name == "env" and isinstance(value, dict):
        value = [f"{name}={text}" if isinstance(text, str) else text for name, text in value.items()]
    items = value if parameter.multiple and isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise UsageError(
            f"{path}: {parameter.name} takes {'a list of plain values' if parameter.multiple else 'one value'}"
        )
    try:
        return parameter.type_cast_value(context, items if parameter.multiple else value)
    except click.BadParameter as error:
        raise UsageError(f"{path}: {parameter.name}: {error.message}") from None


def options_from(values: Values) -> Options:
    options = Options(**{name: value for name, value in values.items() if name in Options._fields})
    separator = "\t" if options.separator == "\\t" else options.separator
    return options._replace(ok_exit=statuses(values.get("ok_exit", ())), separator=separator)


def input_names(values: Values) -> list[str]:
    names = list(values.get("files", ()))
    if (listing := values.get("files_from")) is None:
        if not names:
            raise WrongArguments("no input: name a FILE, a folder, or - for standard input")
        return names
    try:
        with open(os.dup(sys.stdin.fileno()) if listing == "-" else listing, "rb") as file:
            text = os.fsdecode(file.read())
    except OSError as error:
        raise PmuxError(f"--files-from {listing}: {error.strerror}") from None
    if values.get("null"):
        return names + [name for name in text.split("\0") if name]
    if "\0" in text:
        raise UsageError(f"--files-from {listing}: it holds NUL bytes; add --null if they end its names")
    return names + [_as_meant(name) for name in text.split("\n") if name.strip("\ufeff\r \t")]


def _as_meant(name: str) -> str:
    """An editor's byte order mark and carriage returns are no part of a name, unless a file says so."""
    plain = name.removeprefix("\ufeff").removesuffix("\r")
    return name if plain == name or os.path.lexists(name) else plain
