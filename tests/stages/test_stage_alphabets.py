"""What `alphabets` says of the locales, against the real sort and grep."""

import re

import pytest
from stage_harness import real

from pmux.worker.stages.alphabets import COMMON, DISTINCT, split_doubtful

LOCALES = ["en_US.UTF-8", "de_DE.UTF-8", "sv_SE.UTF-8", "tr_TR.UTF-8"]
EVERY = "".join(map(chr, range(0xD800))).replace("\n", "")


@pytest.mark.parametrize("locale", LOCALES)
def test_sure_lines_collate_as_equal_to_no_other(locale: str) -> None:
    middles = [*EVERY[:0x3200], *re.findall(f"[{DISTINCT}]", EVERY[0x3200:])[::20], "", "l·", "\u0438\u0306"]
    text = "".join(f"a{middle}b\n" for middle in middles).encode() + b"a\xffb\n"
    sure, doubtful = split_doubtful(text, ascii_only=False)
    assert "aéb\n".encode() in sure and len(sure) + len(doubtful) == len(text)
    # Of equal lines, sort -u keeps the first.
    kept = real("sort -u", doubtful + sure, locale).split(b"\n")
    assert set(sure.split(b"\n")) <= set(kept) and len(kept) < len(middles)


@pytest.mark.parametrize("locale", LOCALES)
@pytest.mark.parametrize("pattern", ["[0-9]", "[^0-9]", "[^a]", "\\S"])
def test_common_characters_match_as_in_c_utf_8(locale: str, pattern: str) -> None:
    text = "".join(f"1l{char}\n" for char in re.findall(f"[{COMMON}]", EVERY[:0x5000])).encode()
    assert real(f"grep -o '{pattern}'", text, locale) == real(f"grep -o '{pattern}'", text, "C.UTF-8")
