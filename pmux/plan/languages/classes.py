"""The POSIX character classes, on ASCII."""

NEWLINE = 10

_DIGIT = b"0123456789"
_UPPER = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_LOWER = _UPPER.lower()
_GRAPH = bytes(range(33, 127))

CLASSES = {
    "alnum": _DIGIT + _UPPER + _LOWER,
    "alpha": _UPPER + _LOWER,
    "blank": b"\t ",
    "cntrl": bytes(range(32)) + b"\x7f",
    "digit": _DIGIT,
    "graph": _GRAPH,
    "lower": _LOWER,
    "print": b" " + _GRAPH,
    "punct": _GRAPH.translate(None, _DIGIT + _UPPER + _LOWER),
    "space": b"\t\n\v\f\r ",
    "upper": _UPPER,
    "xdigit": _DIGIT + b"ABCDEFabcdef",
}
