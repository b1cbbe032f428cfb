"""sed."""

from collections.abc import Sequence

from pmux.plan.languages.sed import Command, Parser, Unreadable
from pmux.plan.options import Arguments
from pmux.plan.traits import FILTER, KNOWN_FILTER, Charset, Traits

_LONG = {
    "quiet": "n",
    "silent": "n",
    "regexp-extended": "E",
    "expression=": "e",
    "file=": "f",
    "in-place?": "i",
    "unbuffered": "u",
}


def read(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = Arguments(args, "nEre:f:iu", _LONG)
    scripts, files = arguments.values("e"), tuple(arguments.operands)
    if not arguments.keys & {"e", "f"}:
        scripts, files = list(files[:1]), files[1:]
    if "i" in arguments.keys or any(arg.startswith("--i") for arg in args):
        return Traits(files=files, why="it edits the file in place")
    if not arguments.understood or "f" in arguments.keys or not scripts:
        return FILTER._replace(files=files)
    parser = Parser("\n".join(scripts))
    try:
        script = parser.parse()
    except Unreadable:
        return FILTER._replace(files=files, stops=parser.quits, why="pmux does not read all of its script")
    why = "its script depends on a line's place or on other lines"
    traits = KNOWN_FILTER._replace(files=files, stops=parser.quits, why=why)
    if not all(map(_is_by_line, script)):
        return traits

    from pmux.plan.languages.sed_edits import compile_script

    builtin = compile_script(script, "n" in arguments.keys, bool(arguments.keys & set("Er")), charset)
    return traits._replace(by_line=True, builtin=builtin)


def _is_by_line(command: Command) -> bool:
    # An empty regex means the last one used, which may have been on an earlier line.
    if len(command.addresses) > 1 or not all(address.regex for address in command.addresses):
        return False
    if command.name == "s":
        return bool(command.pattern or command.addresses)
    return command.name in "{dpy" and all(map(_is_by_line, command.body))
