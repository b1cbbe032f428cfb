"""sort."""

from collections.abc import Sequence

from pmux.plan.options import Arguments, whole_number
from pmux.plan.traits import FILTER, KNOWN_FILTER, Charset, SortOrder, StableOrder, Traits
from pmux.worker.wire.steps import NumberKey

_LONG = {
    "ignore-leading-blanks": "b",
    "ignore-case": "f",
    "general-numeric-sort": "g",
    "human-numeric-sort": "h",
    "numeric-sort": "n",
    "reverse": "r",
    "version-sort": "V",
    "key=": "k",
    "field-separator=": "t",
    "stable": "s",
    "unique": "u",
    "buffer-size=": "S",
    "temporary-directory=": "T",
    "parallel=": "parallel",
}
_RESOURCES = frozenset({"S", "T", "parallel"})
_POSITION = "0123456789.,"
_MARKS = b",.' "  # those that locales put between thousands
_MOST_FIELDS = 100


def read(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = Arguments(args, "bdfghiMnrVk:t:suS:T:", _LONG)
    files = tuple(arguments.operands)
    keys = arguments.values("k")
    letters = (arguments.keys - _RESOURCES) | (set("".join(keys)) - set(_POSITION))
    if not arguments.understood or "R" in letters:
        return FILTER._replace(files=files)
    if not _is_valid(arguments):
        return FILTER._replace(files=files, may_write=False, why="sort may refuse its options")
    traits = KNOWN_FILTER._replace(
        files=files, local="T" in arguments.keys, letters=letters, why="it needs all its lines"
    )
    # Some systems' sort reads characters, not bytes, for these.
    ascii_alike = not letters & set("bdfiM") and "." not in "".join(keys) and "".join(args).isascii()
    traits = traits._replace(bytewise=charset == "bytes" or ascii_alike, may_take_room="S" not in arguments.keys)
    # -g (of NaNs) and older versions of -V do not give every set of lines one order.
    if letters & set("gV"):
        return traits
    # These turn off the last comparison, of whole lines. That leaves ties in input order.
    if letters & set("su") and not letters <= set("sur"):
        stable = StableOrder(_options(arguments), "u" in letters and letters <= set("nrsu"))
        return traits._replace(stable=stable, why="the order of its input decides its ties")
    return traits._replace(order=_order(arguments, letters))


def _is_valid(arguments: Arguments) -> bool:
    """A sort that is replaced cannot complain, so it must be sure to have no cause."""
    separators = set(arguments.values("t"))
    if len(separators) > 1 or not all(text == "\\0" or (len(text) == 1 and text.isascii()) for text in separators):
        return False
    sizes = [size[:-1] if size.endswith(tuple("%bkKmMgG")) else size for size in arguments.values("S")]
    if not all(map(whole_number, sizes + arguments.values("parallel"))):
        return False
    keys = arguments.values("k")
    return all(map(_is_key, keys)) and all(_go_together(set(letters)) for letters in (arguments.keys, *keys))


def _is_key(key: str) -> bool:
    positions = [position.rstrip("bdfghiMnrV").partition(".") for position in key.split(",")]
    return len(positions) <= 2 and all(
        whole_number(field) and (not dot or whole_number(character) or (character == "0" and is_end))
        for is_end, (field, dot, character) in enumerate(positions)
    )


def _go_together(letters: set[str]) -> bool:
    return len(letters & set("ghMn")) + bool(letters & set("diV")) <= 1


def _options(arguments: Arguments) -> tuple[str, ...]:
    options: list[str] = []
    for key, value in arguments.options:
        if key not in _RESOURCES:
            options += [f"-{key}"] if value is None else [f"-{key}", value]
    return tuple(options)


def _order(arguments: Arguments, letters: frozenset[str]) -> SortOrder:
    # Field 2 of a `uniq -c` line is one space and then the line, however wide the count is. -s keeps ties in order.
    reverse = "r" if "r" in letters else ""
    after_count: tuple[str, ...] = ()
    if letters <= set("rs"):
        after_count = ("-s", f"-k2.2{reverse}")
    elif letters <= set("nr"):
        after_count = ("-s", f"-k2.2n{reverse}", f"-k2.2{reverse}")
    number, falls = _first_number(arguments)
    by_count = (-1 if falls else 1) if number and (number.field, number.separator) == (1, b"") else 0
    return SortOrder(_options(arguments), "u" in letters, after_count, by_count, number=number, falls=falls)


def _first_number(arguments: Arguments) -> tuple[NumberKey | None, bool]:
    key = [*arguments.values("k"), "1"][0]
    first, _, last = "".join(char for char in key if char in _POSITION).partition(",")
    separator = [*arguments.values("t"), ""][0]
    # A key with letters of its own ignores the global ones.
    letters = set(key) - set(_POSITION) or arguments.keys - _RESOURCES - {"k"}
    if letters - set("rb") != {"n"} or "." in first + last or int(last or first) != int(first):
        return None, False
    if int(first) > _MOST_FIELDS or separator in ("\\0", *"0123456789\n"):
        return None, False
    # Which of these count is for the locale to say. A key that ends with its field cannot run on into the next.
    marks = _MARKS.replace(separator.encode(), b"") if last else _MARKS
    return NumberKey(int(first), separator.encode(), marks), "r" in letters
