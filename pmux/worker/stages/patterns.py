"""Regular expressions over blocks of whole lines. None always means that only the real program can tell."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, repeat
from operator import itemgetter

from ..fast.pcre2 import Pattern, compiled, escaped
from ..wire.steps import Regex
from .blocks import is_utf8, join_lines
from .literals import has_lookalikes, rare_lines

_LONG_LINE = 16 << 10  # a search may start afresh at each byte of a line, which no match limit bounds
_RARE = 5000  # bytes between matching lines, at which a call for each costs what a pass over the block does
_SAMPLE = 4 << 10
_MARK_SIZE = 5  # `split` takes longer strides for a longer one


def pattern_for(regex: Regex, block: bytes, before: bytes = b"", after: bytes = b"") -> Pattern | None:
    """The regex between two pieces of PCRE2 text, compiled to suit this block."""
    mode = _mode(regex, block)
    return None if mode is None else compiled(b"%s%s(?:%s)%s" % (mode, before, regex.text, after))


def _mode(regex: Regex, block: bytes) -> bytes | None:
    """What must begin a pattern for this block."""
    if any(block.find(b"\n", at, at + _LONG_LINE) < 0 for at in range(0, len(block), _LONG_LINE)):
        return None
    if not (regex.ascii_only or regex.common_only or regex.utf8 or regex.folded) or block.isascii():
        return b""
    from .alphabets import is_common

    if has_lookalikes(block, regex.folded) or (regex.common_only and not is_common(block)):
        return None
    if not (regex.utf8 or regex.ascii_only):
        return b""
    if (regex.ascii_only and not regex.doubt) or not is_utf8(block):
        return None
    if regex.ascii_only and not ((doubt := compiled(b"(*UTF)" + regex.doubt)) and doubt.find(block, 0) == -1):
        return None
    return b"(*UTF)"


def _rare(texts: Iterable[bytes], block: bytes, invert: bool = False) -> bytes | None:
    patterns = list(map(compiled, texts))
    finders = [partial(pattern.find, block) for pattern in patterns if pattern]
    return rare_lines(block, finders, invert, _RARE) if finders and all(patterns) else None


def _sifted(regex: Regex, block: bytes) -> bytes:
    """Without lines that cannot match, if most are such. Then what is in them is no reason to decline, either."""
    is_sure = not regex.folded or not has_lookalikes(block, regex.folded)
    lines = _rare(regex.clues, block) if is_sure else None
    return block if lines is None else lines


def matching_lines(regex: Regex, block: bytes, invert: bool = False) -> bytes | None:
    block = block if invert else _sifted(regex, block)
    if not block or (mode := _mode(regex, block)) is None:
        return None if block else b""
    # Alone, each branch can be looked for with vector instructions.
    if (lines := _rare([mode + text for text in regex.branches or [regex.text]], block, invert)) is not None:
        return lines
    if invert and regex.branches:
        lines = block
        for text in regex.branches:
            lines = lines and matching_lines(regex._replace(text=text, branches=()), lines, invert)
        return lines
    share = selected_share(regex, block, invert)
    if not (regex.from_start or invert) and share < 0.15:
        return _few_by_marks(regex, block)
    if not regex.from_start and (share > 0.3 if invert else share < 0.7):
        return _by_marks(regex, block, invert)
    if share < 0.5:
        pattern = compiled(rb"%s^%s.*+\n" % (mode, assertion(regex, invert)))
        return pattern.extract(block, b"${0}") if pattern else None
    pattern = compiled(rb"%s^%s.*+\n" % (mode, assertion(regex, not invert)))
    return pattern.substitute(block, b"") if pattern else None


def assertion(regex: Regex, invert: bool) -> bytes:
    """PCRE2 text that holds at the start of a line that matches."""
    return b"(?%s%s(?:%s))" % (b"!" if invert else b"=", b"" if regex.from_start else b".*?", regex.text)


def selected_share(regex: Regex, block: bytes, invert: bool) -> float:
    """A guess, from the first lines."""
    sample = block[: block.find(b"\n", min(_SAMPLE, len(block) - 1)) + 1]
    return len(_by_marks(regex, sample, invert) or b"") / len(sample)


def _by_marks(regex: Regex, block: bytes, invert: bool) -> bytes | None:
    if (runs := _runs(regex, block, False)) is None:
        return None
    if invert:
        return b"".join([*chain.from_iterable(map(itemgetter(0, 1), _last_lines(runs[:-1]))), runs[-1]])
    return join_lines(list(map(itemgetter(2), _last_lines(runs[:-1]))))


def parted(regex: Regex, block: bytes, invert: bool) -> tuple[list[tuple[bytes, bytes, bytes]], bytes] | None:
    """For each line that matches: the others before it, their last newline, and its text. Then the rest."""
    runs = _runs(regex, block, invert)
    return None if runs is None else (list(_last_lines(runs[:-1])), runs[-1])


def _runs(regex: Regex, block: bytes, invert: bool) -> list[bytes] | None:
    """The block, split at the newline of each line that matches."""
    found = _marked(regex, block, invert, _MARK_SIZE)
    return found and found[0].split(found[1])


def _marked(regex: Regex, block: bytes, invert: bool, size: int) -> tuple[bytes, bytes] | None:
    """With a mark for the newline of each line that matches, since a search cannot go back to where a line starts."""
    before, after = (b"^(?!.*?", b")") if invert else (b"", b"")
    pattern = pattern_for(regex, block, before, after + rb".*+\K\n")
    mark = next((bytes([code]) * size for code in range(9) if code not in block), None)
    marked = pattern.substitute(block, mark) if pattern and mark else None
    return None if marked is None or mark is None else (marked, mark)


def _few_by_marks(regex: Regex, block: bytes) -> bytes | None:
    """Without copying the text between them."""
    if (found := _marked(regex, block, False, 1)) is None:
        return None
    marked, mark = found
    find, find_back, lines, end = marked.find, block.rfind, [], 0
    while end := find(mark, end) + 1:
        lines.append(block[find_back(b"\n", 0, end - 1) + 1 : end])
    return b"".join(lines)


def _last_lines(runs: Sequence[bytes]) -> Iterator[tuple[bytes, bytes, bytes]]:
    return map(bytes.rpartition, runs, repeat(b"\n"))


def matches(regex: Regex, block: bytes) -> bytes | None:
    """Each match on a line of its own, but for the empty ones."""
    block = _sifted(regex, block)
    pattern = pattern_for(regex, block)
    found = pattern.extract(block, b"${0}\n") if pattern else None
    if not found or not regex.may_be_empty:
        return found
    full = without_empty_lines(found)
    # After an empty match grep moves on, where PCRE2 looks for a longer one, of which POSIX has none.
    return None if regex.perl and len(full) < len(found) else full


def without_empty_lines(text: bytes) -> bytes:
    return squeezed_runs(text.lstrip(b"\n"), b"\n")


def squeezed_runs(text: bytes, byte: bytes) -> bytes:
    pattern = compiled(rb"%s{2,}+" % escaped(byte))
    if pattern and (squeezed := pattern.substitute(text, byte.replace(b"$", b"$$"))) is not None:
        return squeezed
    while len(shorter := text.replace(byte * 2, byte)) < len(text):
        text = shorter
    return text


def replaced(regex: Regex, template: bytes, every: bool, block: bytes) -> bytes | None:
    """With the first match of each line replaced, or every match. `${0}` in the template is the whole match."""
    if not regex.may_be_empty and (every or regex.once):
        pattern = pattern_for(regex, block)
    elif every and not regex.once:
        # Right after a match, PCRE2 finds an empty one that sed and awk pass over.
        pattern = None if template else pattern_for(regex, block)
    else:
        # With a character more, no match is empty. With the rest of the line, it has no second one.
        rest = rb"[\s\S]" if regex.once or regex.from_start else rb".*+\n"
        pattern, template = _first_with(rest, regex, template, block)
    return pattern.substitute(block, template) if pattern else None


def replaced_lines(regex: Regex, template: bytes, every: bool, block: bytes) -> bytes | None:
    """As `replaced`, but only the lines that match."""
    if regex.from_start and (regex.once or not every):
        block = _sifted(regex, block)
        pattern, template = _first_with(rb".*+\n", regex, template, block)
        return pattern.extract(block, template) if pattern else None
    lines = matching_lines(regex, block)
    return lines and replaced(regex, template, every, lines)


def _first_with(rest: bytes, regex: Regex, template: bytes, block: bytes) -> tuple[Pattern | None, bytes]:
    """A search that takes `rest` with it, and the template that puts that back."""
    pieces = template.split(b"$$")
    for number in range(regex.groups, -1, -1):
        pieces = [piece.replace(b"${%d}" % number, b"${%d}" % (number + 1)) for piece in pieces]
    pattern = pattern_for(regex, block, b"^(" if regex.from_start else b"(", b")(%s)" % rest)
    return pattern, b"%s${%d}" % (b"$$".join(pieces), regex.groups + 2)
