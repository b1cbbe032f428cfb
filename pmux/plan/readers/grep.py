"""grep and its family."""

import os
from collections.abc import Sequence

from pmux.plan.grep_call import CONTEXT, read_grep_arguments
from pmux.plan.options import Arguments
from pmux.plan.traits import FILTER, KNOWN_FILTER, Charset, Traits
from pmux.plan.words import UNKNOWN
from pmux.worker.wire.steps import Builtin, Grep, NonEmpty

# Options under which each line is judged and printed alone.
_BY_LINE = frozenset([*"EFGPUaefhiosvwxyH", "color", "line-buffered", "no-ignore-case", "binary-files"])
# Options that choose among files, or that do something other than search.
_OPAQUE = frozenset([*"DRVdr", "include", "exclude", "exclude-dir", "exclude-from", "help"])
_SPECIAL = {"F": "", "G": "\\.[*^$", "E": "\\.[*^$+?(){}|"}


def _family(arguments: Arguments) -> Traits:
    return FILTER._replace(
        files=tuple(arguments.operands),
        may_write=False,
        no_match_status=True,
        hides_binary=not arguments.keys & {"a", "I", "binary-files"},
        stops=bool(arguments.keys & set("Llmq")),
    )


def read_compressed(name: str, args: Sequence[str], charset: Charset) -> Traits:
    why = "it reads the stored file from its start"
    return _family(read_grep_arguments(args))._replace(takes="stored", decompresses=True, why=why)


def read(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = read_grep_arguments(args)
    keys = arguments.keys
    naming = arguments.last("H", "h")
    prints_names = bool(naming == "H" or keys & set("lL") or (arguments.operands and not naming))
    as_text = "I" not in keys and set(arguments.values("binary-files")) <= {"text"}
    # Older versions print "Binary file NAME matches" on standard output.
    may_print_names = prints_names or "binary" in arguments.values("binary-files")
    family = _family(arguments)._replace(takes_label=may_print_names or UNKNOWN in "".join(args))
    is_stream = [path == "-" or path.startswith(("/dev/", "/proc/")) for path in arguments.values("f")]
    if not arguments.understood or keys & _OPAQUE or not keys & {"e", "f"} or any(is_stream):
        return family
    traits = family._replace(known=True, local="f" in keys, why=KNOWN_FILTER.why)
    if keys & {"T", "label"}:  # -T pads to the width of the file's size
        return traits
    traits = traits._replace(name_use="label" if may_print_names else "none")
    traits = traits._replace(finds_lines=as_text and not keys & (CONTEXT | {"b", "z"}))
    if not keys & (CONTEXT | {"q", "z"}):
        traits = traits._replace(many_names=() if prints_names else ("-h",))
        traits = traits._replace(ends_lines=not ("Z" in keys and keys & set("lL")))
    plain_colour = set(arguments.values("color")) <= {"", "auto", "never"}
    if not keys <= _BY_LINE | {"c"} or not as_text or not plain_colour:
        return traits
    patterns = "\n".join(arguments.values("e")).split("\n")
    if "c" in keys:
        # When it can tell from the patterns that nothing will match, grep does not even print 0.
        always_prints = all(patterns) and "f" not in keys
        return traits._replace(role="count") if always_prints and not prints_names else traits
    traits = traits._replace(by_line=True, selects="o" not in keys and not prints_names)
    if prints_names or "f" in keys:
        return traits
    builtin = _builtin(name, arguments, patterns, charset)
    return traits._replace(builtin=builtin, role="drops_empty" if isinstance(builtin, NonEmpty) else "")


def _builtin(name: str, arguments: Arguments, patterns: list[str], charset: Charset) -> Builtin | None:
    keys = arguments.keys
    syntaxes = (keys & set("EFGP")) | {"egrep": {"E"}, "fgrep": {"F"}}.get(name, set()) or {"G"}
    invert, only_matching = "v" in keys, "o" in keys
    if len(syntaxes) > 1 or not all(patterns) or (invert and only_matching) or keys >= {"w", "x"}:
        return None
    (syntax,) = syntaxes
    whole = "line" if "x" in keys else "word" if "w" in keys else ""
    if syntax == "P" and (whole or len(patterns) > 1):
        return None
    if syntax in "EG" and not whole and not only_matching and patterns == ["^$" if invert else "."]:
        return NonEmpty(ascii_only=charset.endswith("utf8") and not invert)
    ignore_case = arguments.last("i", "y", "no-ignore-case") in ("i", "y")
    grep = Grep(ignore_case=ignore_case, invert=invert, only_matching=only_matching)
    if len(patterns) == 1 and not whole and syntax != "P" and not set(patterns[0]) & set(_SPECIAL[syntax]):
        literal = os.fsencode(patterns[0])
        if literal.isascii() or (not ignore_case and literal.decode(errors="ignore").encode() == literal):
            return grep._replace(literal=literal.lower() if ignore_case else literal)
        return None

    if syntax == "P":
        from pmux.plan.languages import perl_regexes

        regex = perl_regexes.translate(patterns[0], charset, only_matching, ignore_case)
    else:
        from pmux.plan.languages import regexes

        regex = regexes.translate(
            patterns, syntax, charset, "match" if only_matching else "lines", ignore_case, whole, doubts=True
        )
    return regex and grep._replace(regex=regex)
