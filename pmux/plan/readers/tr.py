"""tr."""

from collections.abc import Sequence

from pmux.plan.languages.classes import CLASSES, NEWLINE
from pmux.plan.options import Arguments
from pmux.plan.traits import KNOWN_FILTER, UNKNOWN_OPTION, Charset, Traits
from pmux.worker.wire.steps import Translate

_LONG = {"complement": "c", "delete": "d", "squeeze-repeats": "s"}
_ESCAPES = dict(zip("abfnrtv\\", b"\a\b\f\n\r\t\v\\", strict=True))
_MOST_SQUEEZED = 6  # each takes a pass over the text
_CASES = ("[:lower:]", "[:upper:]")


def read(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = Arguments(args, "cCds", _LONG, permute=False)
    if not arguments.understood:
        return Traits(takes="none", may_write=False, why=UNKNOWN_OPTION)
    traits = KNOWN_FILTER._replace(takes="none")
    effect = _effect(arguments)
    if effect is None:
        return traits._replace(why="pmux does not read its sets of characters")
    table, deleted, squeezed = effect
    if table[NEWLINE] != NEWLINE or NEWLINE in deleted:
        return traits._replace(why="it joins lines")
    squeezes = NEWLINE in squeezed
    others = bytes(sorted(set(squeezed) - {NEWLINE}))
    return traits._replace(
        role="tr",
        by_line=not squeezes,
        keeps_lines=True,
        squeezes=squeezes,
        why="whether it prints a newline depends on the lines before",
        builtin=Translate(table, deleted, squeezes, others) if len(others) <= _MOST_SQUEEZED else None,
    )


def _effect(arguments: Arguments) -> tuple[bytes, bytes, bytes] | None:
    """The table that it translates by, the bytes that it deletes, and those that it squeezes."""
    texts = arguments.operands
    sets = [found for text in texts if (found := _expand(text))]
    deletes, squeezes = "d" in arguments.keys, "s" in arguments.keys
    counts = (1 + squeezes,) if deletes else (2 - squeezes, 2)
    if len(sets) != len(texts) or len(sets) not in counts:
        return None
    complements = bool(arguments.keys & set("cC"))
    if complements:
        sets[0] = bytes(byte for byte in range(256) if byte not in sets[0])
    table = bytearray(range(256))
    if len(sets) == 2 and not deletes:
        # tr refuses most uses of classes in a translation. These are the ones that it takes.
        changes_case = texts[0] in _CASES and texts[1] in _CASES and texts[0] != texts[1] and not complements
        if not changes_case and ("[:" in texts[1] or ("[:" in texts[0] and len(sets[1]) > 1)):
            return None
        for index, byte in enumerate(sets[0]):
            table[byte] = sets[1][min(index, len(sets[1]) - 1)]
    return bytes(table), sets[0] if deletes else b"", sets[-1] if squeezes else b""


def _expand(text: str) -> bytes | None:
    if not text.isascii() or "[=" in text or ("[" in text and "*" in text):
        return None
    found = bytearray()
    while text:
        if text.startswith("[:"):
            name, closed, text = text[2:].partition(":]")
            if not closed or name not in CLASSES:
                return None
            found += CLASSES[name]
            continue
        first, text = _character(text)
        last = first
        if len(text) > 1 and text[0] == "-":
            last, text = _character(text[1:])
        if not 0 <= first <= last <= 255:
            return None
        found += bytes(range(first, last + 1))
    return bytes(found)


def _character(text: str) -> tuple[int, str]:
    """The first character's code, or -1 if it is in doubt, and the rest of the text."""
    if text[0] != "\\":
        return ord(text[0]), text[1:]
    digits = len(text[1:4]) - len(text[1:4].lstrip("01234567"))
    if digits:
        return int(text[1 : 1 + digits], 8), text[1 + digits :]
    return _ESCAPES.get(text[1:2], -1), text[2:]
