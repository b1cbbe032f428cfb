"""The programs whose options are all there is to read."""

from collections.abc import Sequence

from pmux.plan.options import Arguments, whole_number
from pmux.plan.traits import FILTER, KNOWN_FILTER, UNKNOWN_OPTION, Charset, Traits, Uniq

_FILTER_OPTIONS = {
    "tac": "brs:",
    "nl": "b:d:f:h:i:l:n:ps:v:w:",
    "fold": "bsw:",
    "expand": "it:",
    "paste": "sd:",
    "base64": "diw:",
    "rev": "",
}
_COMPRESSOR_OPTIONS = {
    "stdout": "c",
    "to-stdout": "c",
    "decompress": "d",
    "uncompress": "d",
    "force": "f",
    "keep": "k",
    "quiet": "q",
}


def _reader_only(arguments: Arguments) -> Traits:
    traits = KNOWN_FILTER if arguments.understood else FILTER
    return traits._replace(files=tuple(arguments.operands), may_write=False)


def read_filter(name: str, args: Sequence[str], charset: Charset) -> Traits:
    traits = _reader_only(Arguments(args, _FILTER_OPTIONS[name]))
    # rev takes `-` for a file's name. It is not line by line either: a NUL makes it join two lines.
    return traits._replace(takes="copy") if name == "rev" else traits


def read_cat(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = Arguments(args, "AbeEnstTuv")
    traits = _reader_only(arguments)
    if not traits.known or arguments.keys & set("bns"):
        return traits
    plain = arguments.keys <= {"u"}
    return traits._replace(by_line=True, keeps_lines=True, selects=plain, role="cat" if plain else "")


def read_end(name: str, args: Sequence[str], charset: Charset) -> Traits:
    if args and args[0].startswith("-") and whole_number(args[0][1:]) is not None:
        if name == "tail" and len(args) > 1:
            return FILTER._replace(files=tuple(args[1:]), may_write=False)
        args = ["-n", args[0][1:], *args[1:]]
    arguments = Arguments(args, "n:c:q", {"lines=": "n", "bytes=": "c", "quiet": "q"})
    counts_back = any(count.startswith("-") for count in arguments.values("n", "c"))
    traits = _reader_only(arguments)._replace(stops=name == "head" and not counts_back)
    limit = whole_number(["10", *arguments.values("n")][-1])
    if not traits.known or not limit or "c" in arguments.keys or len(arguments.values("n")) > 1:
        return traits
    return traits._replace(role="head" if name == "head" else "tail", limit=limit)


def read_uniq(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = Arguments(args, "cdDuif:s:w:", {"count": "c", "repeated": "d", "unique": "u"})
    if arguments.operands not in ([], ["-"]):
        return Traits(files=tuple(arguments.operands), why="a second file would be its output")
    traits = _reader_only(arguments)._replace(why="it compares each line with the one before")
    keys = arguments.keys
    if not (keys <= set("cd") or keys <= set("cu")):
        return traits
    return traits._replace(role="uniq", uniq=Uniq("c" in keys, "d" in keys if keys - {"c"} else None))


def read_wc(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = Arguments(args, "clmwL", {"lines": "l", "words": "w", "bytes": "c", "chars": "m"})
    traits = _reader_only(arguments)
    if not traits.known:
        return traits
    figures = "".join(letter for letter in "lwmcL" if letter in arguments.keys) or "lwc"
    traits = traits._replace(name_use="after_figures", figures=figures, in_utf8=charset == "utf8")
    return traits._replace(role="count" if figures == "l" else "wc")


def read_checksum(name: str, args: Sequence[str], charset: Charset) -> Traits:
    traits = _reader_only(Arguments(args, ""))._replace(takes="stored")
    return traits._replace(name_use="after_figures", many_names=()) if traits.known else traits


def read_compressor(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = Arguments(args, "cdfkqT:p:", _COMPRESSOR_OPTIONS)
    files = tuple(arguments.operands)
    is_cat = name.endswith("cat")
    prints = is_cat or "c" in arguments.keys
    decompresses = is_cat or "un" in name or "d" in arguments.keys
    traits = Traits(takes="stored", files=files, may_write=not prints, decompresses=decompresses)
    if not (decompresses and prints):
        return traits._replace(in_place=decompresses, why="it works on the stored file")
    if not arguments.keys <= set("cdfkq"):
        return traits._replace(why=UNKNOWN_OPTION)
    # With -f, zcat passes on what is not gzip as it is, where pmux would decompress the other formats.
    is_zcat = name in ("zcat", "gzip", "gunzip") and "f" not in arguments.keys
    why = "it reads the stored file from its start"
    return traits._replace(known=True, name_use="none", role="zcat" if is_zcat else "", why=why)
