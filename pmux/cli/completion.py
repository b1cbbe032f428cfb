"""Completion scripts for bash, zsh and fish, written from the commands' definitions.

They are static, so a Tab starts no Python. click's own cannot offer subcommands and files in the same place.
"""

import re
from collections.abc import Iterator
from shlex import quote
from typing import NamedTuple

import click

from pmux.cli.console import print_lines
from pmux.cli.parser import Parser
from pmux.cli.subcommands import SUBCOMMANDS, load_command
from pmux.errors import UsageError

_KINDS = {"FILE": "file", "PATH": "file", "TEMPLATE": "file", "DIR": "folder", "ROOT": "folder", "CMD": "program"}


class _Option(NamedTuple):
    names: list[str]
    help: str
    kind: str  # of its value: one of _KINDS, "choice" or "text"; empty for a switch
    choices: str


class _Grammar(NamedTuple):
    name: str  # of the subcommand, or "pmux"
    options: list[_Option]
    actions: str  # the choices for its first argument


def print_script(request: str) -> int:
    writers = {"bash_source": _bash, "zsh_source": _zsh, "fish_source": _fish}
    if request not in writers:
        raise UsageError(f"_PMUX_COMPLETE takes one of {', '.join(writers)}")
    grammars = [_grammar(name or "pmux", load_command(name)) for name in (None, *SUBCOMMANDS)]
    print_lines(writers[request](grammars))
    return 0


def _grammar(name: str, command: Parser) -> _Grammar:
    options = [
        _Option([*option.opts, *option.secondary_opts], option.help or "", _kind(option), _choices(option))
        for section in command.sections().values()
        for option in section
    ]
    first = next((parameter for parameter in command.params if isinstance(parameter, click.Argument)), None)
    return _Grammar(name, options, _choices(first) if first else "")


def _kind(option: click.Option) -> str:
    if option.is_flag:
        return ""
    if option.name == "files_from":
        return "file"
    return "choice" if _choices(option) else _KINDS.get(option.metavar or "", "text")


def _choices(parameter: click.Parameter) -> str:
    return " ".join(parameter.type.choices) if isinstance(parameter.type, click.Choice) else ""


def _bash(grammars: list[_Grammar]) -> Iterator[str]:
    replies = {
        "file": "compopt -o default",
        "folder": "compopt -o dirnames",
        "program": 'mapfile -t COMPREPLY < <(compgen -c -- "$2")',
        "choice": "mapfile -t COMPREPLY < <(compgen -W '{}' -- \"$2\")",
        "text": ":",
    }
    yield "_pmux() {"
    yield "  local name=pmux before=$3 options words="
    yield "  [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}"
    yield f"  ((COMP_CWORD < 2)) || case ${{COMP_WORDS[1]}} in {'|'.join(SUBCOMMANDS)}) name=${{COMP_WORDS[1]}} ;; esac"
    yield "  case $name in"
    for name, options, actions in grammars:
        yield f"    {name})"
        yield "      case $before in"
        for option in options:
            if option.kind:
                yield f"        {'|'.join(option.names)}) {replies[option.kind].format(option.choices)}; return ;;"
        yield "      esac"
        if actions:
            yield f'      [[ " ${{COMP_WORDS[*]:2:COMP_CWORD-2}} " =~ \\ ({actions.replace(" ", "|")})\\  ]] ||'
            yield f"        words='{actions}'"
        yield f"      options='{' '.join(name for option in options for name in option.names)}' ;;"
    yield "  esac"
    yield f"""\
  if [[ $2 == -* && " ${{COMP_WORDS[*]:0:COMP_CWORD}} " != *" -- "* ]]; then
    words=$options
  elif ((COMP_CWORD == 1)); then
    words='{" ".join(SUBCOMMANDS)}'
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
  if ((${{#COMPREPLY[@]}} == 0)); then
    compopt -o default
  elif ((COMP_CWORD == 1)); then
    compopt -o filenames
    mapfile -t -O "${{#COMPREPLY[@]}}" COMPREPLY < <(compgen -f -- "$2")
  fi
}}
complete -F _pmux pmux"""


def _zsh(grammars: list[_Grammar]) -> Iterator[str]:
    replies = {"file": "_files", "folder": "_files -/", "program": "_cmdstring", "choice": "({})", "text": " "}
    yield f"""\
#compdef pmux
_pmux() {{
  local name=pmux found=$compstate[nmatches]
  local -a subcommands=({" ".join(quote(f"{name}:{summary}") for name, summary in SUBCOMMANDS.items())})
  if (( CURRENT > 2 )) && [[ $words[2] == ({"|".join(SUBCOMMANDS)}) ]]; then
    name=$words[2]
    shift words
    (( CURRENT-- ))
  elif (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
    _describe subcommand subcommands
  fi
  case $name in"""
    for name, options, actions in grammars:
        yield f"    {name}) _arguments -S \\"
        for option in options:
            help = re.sub(r"[][:\\]", r"\\\g<0>", option.help)
            value = f":value:{replies[option.kind].format(option.choices)}" if option.kind else ""
            for spelling in option.names:
                joint = "=" if option.kind and spelling.startswith("--") else ""
                yield f"      {quote(f'*{spelling}{joint}[{help}]{value}')} \\"
        if actions:
            yield f"      '1:action:({actions})' \\"
        yield "      '*:file:_files' ;;"
    yield """\
  esac
  (( compstate[nmatches] > found ))
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  _pmux "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
  compdef _pmux pmux
fi"""


def _fish(grammars: list[_Grammar]) -> Iterator[str]:
    replies = {
        "": "",
        "file": "-r -F",
        "folder": "-x -a '(__fish_complete_directories)'",
        "program": "-x -a '(__fish_complete_command)'",
        "choice": "-x -a '{}'",
        "text": "-x",
    }
    yield f"""\
function __pmux_is
    set -l name (commandline -opc)[2]
    contains -- "$name" {" ".join(SUBCOMMANDS)}; or set name pmux
    test $name = $argv[1]
end
complete -c pmux -e"""
    for name, summary in SUBCOMMANDS.items():
        yield f"complete -c pmux -n 'test (count (commandline -opc)) = 1' -a {name} -d {_fish_quoted(summary)}"
    for name, options, actions in grammars:
        if actions:
            condition = f"__pmux_is {name}; and not __fish_seen_subcommand_from {actions}"
            yield f"complete -c pmux -n '{condition}' -f -a '{actions}'"
        for option in options:
            names = " ".join(f"-l {word[2:]}" if word.startswith("--") else f"-s {word[1:]}" for word in option.names)
            reply = replies[option.kind].format(option.choices)
            yield f"complete -c pmux -n '__pmux_is {name}' {names} -d {_fish_quoted(option.help)} {reply}"


def _fish_quoted(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"
