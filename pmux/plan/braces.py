"""Bash's brace expansion, for a word in which a backslash makes the next character plain."""

import re

_BRACES = re.compile(r"(?<![\\$])\{((?:\$\{[^{}]*\}|[^{}])*)\}")
_SEQUENCE = r"(?:(-?\d{1,18})\.\.(-?\d{1,18})|([A-Za-z])\.\.([A-Za-z]))(?:\.\.-?(\d{1,18}))?"
_MOST_WORDS = 1024


def without_braces(word: str) -> list[str]:
    """Braces that stand for too many words become a wildcard."""
    done: list[str] = []
    left = [word]
    while left:
        text = left.pop()
        for braces in _BRACES.finditer(text):
            if choices := _choices(braces[1]):
                choices = choices if len(done) + len(left) + len(choices) <= _MOST_WORDS else ["*"]
                left += (text[: braces.start()] + choice + text[braces.end() :] for choice in reversed(choices))
                break
        else:
            done.append(text)
    return list(dict.fromkeys(done))


def _choices(inner: str) -> list[str]:
    if not (sequence := re.fullmatch(_SEQUENCE, inner)):
        return inner.split(",") if "," in inner else []
    first, last = map(int, sequence.group(1, 2)) if sequence[1] else map(ord, sequence.group(3, 4))
    direction = 1 if first <= last else -1
    values = range(first, last + direction, direction * (int(sequence[5] or 1) or 1))[: _MOST_WORDS + 1]
    if not sequence[1]:
        return list(map(chr, values))
    ends = sequence.group(1, 2)
    width = max(map(len, ends)) if any(re.match(r"-?0\d", end) for end in ends) else 1
    return [f"{value:0{width}}" for value in values]
