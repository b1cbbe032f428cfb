"""The one table of the commands that pmux knows."""

from collections.abc import Sequence
from importlib import import_module

from pmux.plan.locales import Locale, localised
from pmux.plan.traits import Traits

_NOT_READ = "pmux does not read this program's arguments"
_NO_FILE = Traits(takes="none", why=_NOT_READ)
_FILTER = Traits(takes="filter", why=_NOT_READ)
_STORED = Traits(takes="stored", why=_NOT_READ)

# Each entry is what holds for any arguments, or else names the function in `readers` that looks at them.
_GROUPS: dict[str, Traits | str] = {
    "grep egrep fgrep": "grep.read",
    "zgrep zegrep zfgrep bzgrep xzgrep zstdgrep": "grep.read_compressed",
    "awk gawk mawk": "awk.read",
    "sed": "sed.read",
    "tr": "tr.read",
    "cut": "cut.read",
    "sort": "sort.read",
    "cat": "small.read_cat",
    "head tail": "small.read_end",
    "uniq": "small.read_uniq",
    "wc": "small.read_wc",
    "tac nl fold expand paste base64 rev": "small.read_filter",
    "md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum cksum": "small.read_checksum",
    "zcat gzip gunzip bzcat bzip2 bunzip2 xzcat xz unxz zstdcat zstd unzstd": "small.read_compressor",
    "pigz unpigz pbzip2 lbzip2 lbunzip2 lzcat lzma unlzma lz4cat lz4 unlz4 uncompress": "small.read_compressor",
    "jq": "jq.read",
    "od fmt unexpand comm join": _FILTER._replace(may_write=False),
    "shuf iconv": _FILTER,
    "rg": Traits(may_write=False, no_match_status=True, why=_NOT_READ),
    "tee xargs dd parallel sponge": _NO_FILE,
    "numfmt sleep hostname date seq yes uname whoami id nproc": _NO_FILE._replace(may_write=False),
    "cd pwd read mapfile readarray set shopt export unset declare ulimit umask trap exit wait": _NO_FILE,
    "ls stat du file readlink realpath basename dirname getfattr echo printf test": _STORED._replace(
        needs_original=True, may_write=False
    ),
    "mv rm ln touch chmod chown chgrp truncate": _STORED._replace(needs_original=True),
    "cp scp rsync tar unzip zless zmore zdiff zcmp sum": _STORED,
}
TABLE = {name: entry for names, entry in _GROUPS.items() for name in names.split()}
_MAY_SKIP = ("tail", "sed", "awk", "gawk", "mawk")

_SHELL_BUILTINS = """
    . : [ alias bg bind break builtin caller cd command compgen complete compopt continue declare dirs
    disown echo enable eval exec exit export false fc fg getopts hash help history jobs kill let local
    logout mapfile popd printf pushd pwd read readarray readonly return set shift shopt source suspend test
    times trap true type typeset ulimit umask unalias unset wait
"""
SHELL_BUILTINS = frozenset(_SHELL_BUILTINS.split())


def describe(name: str, args: Sequence[str], locale: Locale) -> Traits:
    entry = TABLE.get(name, Traits())
    if isinstance(entry, Traits):
        return entry._replace(files=("-",) if "-" in args else ())
    # A job pays only for the readers of its own commands.
    module, function = entry.split(".")
    is_ordered = module in ("grep", "sed") and (locale.charset, locale.collation) == ("utf8", "bytes")
    charset = "ordered utf8" if is_ordered else locale.charset
    traits: Traits = getattr(import_module(f"pmux.plan.readers.{module}"), function)(name, args, charset)
    if name in _MAY_SKIP and traits.known and not (traits.by_line or traits.role or traits.files):
        from pmux.plan.readers.headers import with_skip

        traits = with_skip(name, args, traits)
    return _with_marks(localised(name, args, traits, locale), locale)


def _with_marks(traits: Traits, locale: Locale) -> Traits:
    """A sort's number, with only the marks that this locale has."""
    order, thousands = traits.order, locale.numbers.thousands
    if not order or not order.number:
        return traits
    marks = bytes(mark for mark in order.number.marks if chr(mark) in thousands)
    is_known = locale.charset != "other" and (thousands in ("", *",.' ") or not thousands.isascii())
    return traits._replace(order=order._replace(number=order.number._replace(marks=marks) if is_known else None))
