"""Loading the rules that a Python file declares."""

import glob
import os
import sys
from types import ModuleType

from pmux.engine.kit import split_host_path
from pmux.engine.messages import shown
from pmux.errors import UsageError
from pmux.functions.hosted.tracebacks import explained
from pmux.records.rules import Rule

_MODULE = "pmux_rules"


def load_rules(path: str) -> dict[str, Rule]:
    """Those that the file's variables hold, alone or in a list. It can import the modules beside it."""
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise UsageError(f"{shown(path)}: {error.strerror}") from None
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = os.path.abspath(path)
    sys.path.insert(0, os.path.dirname(module.__file__))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise UsageError(f"{shown(path)}: {explained(error, with_type=type(error) is not UsageError)}") from error
    rules: dict[str, Rule] = {}
    for value in vars(module).values():
        for rule in value if isinstance(value, list | tuple) else [value]:
            if isinstance(rule, Rule) and rules.setdefault(rule.name, rule) is not rule:
                raise UsageError(f"{shown(path)}: two rules are named {rule.name}")
    if not rules:
        raise UsageError(f"{shown(path)} has no variable that holds a Rule")
    return rules


def sources_of(rule: Rule, path: str) -> list[str]:
    """The rule's globs, as seen from here: they start from the folder of its file."""
    if not rule.sources:
        raise UsageError(f"rule {rule.name} has no sources, so name a FILE")
    folder = glob.escape(os.path.dirname(path))
    return [
        source if source == "-" or split_host_path(source) else os.path.join(folder, os.path.expanduser(source))
        for source in rule.sources
    ]
