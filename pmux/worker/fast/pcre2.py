"""The host's own PCRE2, which grep and libselinux bring to nearly every Linux. One call does a whole block."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import Any

_OLDEST = (10, 35)  # the first with _REPLACEMENT_ONLY
_CONFIG_VERSION = 11
_MULTILINE, _JIT_COMPLETE, _NEWLINE_LF = 0x400, 1, 2
_GLOBAL, _UNSET_EMPTY, _OVERFLOW_LENGTH, _REPLACEMENT_ONLY = 0x100, 0x400, 0x1000, 0x20000
_NO_MEMORY = -48
_MATCH_LIMIT = 200_000  # steps from one starting place
_LARGEST_STACK = 8 << 20
_LARGEST_OUTPUT = 128 << 20
_MOST_GROUPS = 255

# p is a pointer, n a size, i an int and - nothing. The result comes first.
_SIGNATURES = {
    "config": "iip",
    "compile_context_create": "pp",
    "set_newline": "ipi",
    "compile": "ppnippp",
    "jit_compile": "ipi",
    "code_free": "-p",
    "match_data_create": "pip",
    "match_context_create": "pp",
    "set_match_limit": "ipi",
    "jit_stack_create": "pnnp",
    "jit_stack_assign": "-ppp",
    "get_ovector_pointer": "pp",
    "jit_match": "ippnnipp",
    "substitute": "ippnnipppnpp",
}


class _Library:
    def __init__(self) -> None:
        import ctypes

        self.ctypes = ctypes
        shared = ctypes.CDLL("libpcre2-8.so.0")
        types = {"p": ctypes.c_void_p, "n": ctypes.c_size_t, "i": ctypes.c_int, "-": None}
        self.calls: dict[str, Any] = {name: shared[f"pcre2_{name}_8"] for name in _SIGNATURES}
        for name, letters in _SIGNATURES.items():
            self.calls[name].restype, *self.calls[name].argtypes = (types[letter] for letter in letters)
        self.settings = self.calls["compile_context_create"](None)
        self.calls["set_newline"](self.settings, _NEWLINE_LF)
        self.idle: list[_Workspace] = []  # stages run in several threads, and a call lets the others go on

    def workspace(self) -> _Workspace:
        try:
            return self.idle.pop()
        except IndexError:
            return _Workspace(self)

    def version(self) -> tuple[int, ...]:
        text = self.ctypes.create_string_buffer(64)
        self.calls["config"](_CONFIG_VERSION, text)
        return tuple(map(int, text.value[:5].split(b".")))


class _Workspace:
    def __init__(self, library: _Library) -> None:
        calls = library.calls
        self.groups = calls["match_data_create"](_MOST_GROUPS + 1, None)
        self.start = library.ctypes.c_size_t.from_address(calls["get_ovector_pointer"](self.groups))
        self.limits = calls["match_context_create"](None)
        calls["set_match_limit"](self.limits, _MATCH_LIMIT)
        calls["jit_stack_assign"](self.limits, None, calls["jit_stack_create"](32 << 10, _LARGEST_STACK, None))
        self.output: Any = b""


class Pattern:
    """In a template, `${1}` is a group, empty if it is unset, and `$$` is a dollar."""

    def __init__(self, library: _Library, code: int) -> None:
        self._library = library
        self._code = code

    def __del__(self) -> None:
        self._library.calls["code_free"](self._code)

    def find(self, text: bytes, start: int) -> int:
        """Where the next match starts; -1 if there is none, and less past a limit. `(*UTF)` needs valid text."""
        library = self._library
        space = library.workspace()
        status: int = library.calls["jit_match"](self._code, text, len(text), start, 0, space.groups, space.limits)
        found: int = space.start.value
        library.idle.append(space)
        return status if status < 0 else found

    def substitute(self, text: bytes, template: bytes) -> bytes | None:
        """`text` with every match replaced. None past a limit, or if `(*UTF)` meets other text."""
        return self._run(text, template, 0)

    def extract(self, text: bytes, template: bytes) -> bytes | None:
        """As `substitute`, without the text between the matches."""
        return self._run(text, template, _REPLACEMENT_ONLY)

    def _run(self, text: bytes, template: bytes, options: int) -> bytes | None:
        library, ctypes = self._library, self._library.ctypes
        options |= _GLOBAL | _UNSET_EMPTY | _OVERFLOW_LENGTH
        space = library.workspace()
        try:
            wanted = len(text) + len(text) // 8 + 64
            while wanted <= _LARGEST_OUTPUT:
                if len(space.output) < wanted:
                    space.output = ctypes.create_string_buffer(wanted + wanted // 4)
                size = ctypes.c_size_t(len(space.output))
                search = (self._code, text, len(text), 0, options, space.groups, space.limits)
                status = library.calls["substitute"](*search, template, len(template), space.output, ctypes.byref(size))
                if status == 0 and not options & _REPLACEMENT_ONLY:
                    return text
                if status >= 0:
                    return bytes(memoryview(space.output)[: size.value])
                if status != _NO_MEMORY:
                    break
                wanted = size.value
            return None
        finally:
            library.idle.append(space)


@cache
def _library() -> _Library | None:
    try:
        library = _Library()
        return library if library.version() >= _OLDEST else None
    except (ImportError, OSError, AttributeError, ValueError):
        return None


@lru_cache(maxsize=256)
def compiled(pattern: bytes) -> Pattern | None:
    """In multi-line mode, on bytes. None if the host has no PCRE2 that can turn it into machine code."""
    library = _library()
    if library is None:
        return None
    ctypes, calls = library.ctypes, library.calls
    error, place = ctypes.byref(ctypes.c_int()), ctypes.byref(ctypes.c_size_t())
    code = calls["compile"](pattern, len(pattern), _MULTILINE, error, place, library.settings)
    if not code:
        return None
    found = Pattern(library, code)
    return None if calls["jit_compile"](code, _JIT_COMPLETE) else found


def escaped(literal: bytes, ignore_case: bool = False) -> bytes:
    return b"(?i)" * ignore_case + b"".join(b"\\x%02x" % byte for byte in literal)


def available() -> bool:
    return compiled(b"") is not None
