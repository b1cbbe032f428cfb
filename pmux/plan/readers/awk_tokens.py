"""Cut an awk program into tokens and rules. Anything that gawk and mawk might read differently is refused."""

from itertools import pairwise

_OPERATORS = ("+=", "-=", "*=", "/=", "%=", "^=", "==", "!=", "<=", ">=", "&&", "||", "++", "--", "!~", ">>")
_SINGLES = "{}()[];,+-*/%^=<>!~?:$|"
_BEFORE_AN_OPERAND = ("print", "printf", "else", "do", "in", "return")
REGEX = "/regex/"  # stands for any regex constant; a string keeps its quotes, and a newline becomes `;`

Rule = tuple[list[str], list[str] | None]  # a pattern, and the action inside its braces


class UnreadableAwk(Exception):
    pass


def is_name(token: str) -> bool:
    return token.isidentifier()


def is_constant(token: str) -> bool:
    return token[0] in '".0123456789'


def tokenize(text: str) -> list[str]:
    tokens: list[str] = []
    at = 0
    while at < len(text):
        char, end = text[at], at + 1
        previous = tokens[-1] if tokens else ";"
        if char == "\n":
            if previous not in (",", "{", "&&", "||", "do", "else", ";"):
                tokens.append(";")
        elif char == "#":
            end = at + len(text[at:].partition("\n")[0])
        elif char == '"':
            end = _closing(text, at)
            tokens.append(text[at:end])
        elif char == "/" and not _divides(tokens):
            end = _closing(text, at)
            tokens.append(REGEX)
        elif char.isascii() and (char.isalnum() or char in "_."):
            end = _word_end(text, at)
            tokens.append(text[at:end])
        elif char in _SINGLES or text.startswith(_OPERATORS, at):
            end += text.startswith(_OPERATORS, at)
            tokens.append(text[at:end])
        elif char not in " \t":
            raise UnreadableAwk
        at = end
    return tokens


def _word_end(text: str, start: int) -> int:
    numeric = text[start] in ".0123456789"
    end = start
    while end < len(text) and (text[end].isalnum() or text[end] == "_" or (numeric and text[end] == ".")):
        end += 1
    word = text[start:end]
    if not word.isascii() or (numeric and not word.replace(".", "", 1).isdigit()):
        raise UnreadableAwk
    return end


def _divides(tokens: list[str]) -> bool:
    """Whether a slash after these tokens is a division, not the start of a regex."""
    previous = tokens[-1] if tokens else ";"
    if previous in ("++", "--", "length", "getline", REGEX):
        raise UnreadableAwk
    if previous == ")":
        depth, at = 1, len(tokens) - 1
        while depth and at:
            at -= 1
            depth += (tokens[at] == ")") - (tokens[at] == "(")
        if at and tokens[at - 1] in ("if", "while", "for"):
            raise UnreadableAwk
    return previous in (")", "]") or is_constant(previous) or (is_name(previous) and previous not in _BEFORE_AN_OPERAND)


def _closing(text: str, start: int) -> int:
    """The position after the string or the regex that opens at `start`."""
    at = start + 1
    bracket = -1  # where an open `[` is
    while at < len(text) and text[at] != "\n":
        char = text[at]
        if char == text[start]:
            if char == "/" and bracket >= 0:
                break
            return at + 1
        if bracket < 0:
            bracket = at if char == "[" else -1
        elif char == "]" and text[bracket:at] not in ("[", "[^"):
            inside = text[bracket + 1 : at]
            bracket = bracket if inside.count("[:") > inside.count(":]") else -1
        at += 2 if char == "\\" else 1
    raise UnreadableAwk


def split_rules(tokens: list[str]) -> list[Rule]:
    rules: list[Rule] = []
    pattern: list[str] = []
    action: list[str] = []
    depth = 0
    for before, token in pairwise([";", *tokens, *[";"] * (tokens[-1:] != [";"])]):
        depth += (token == "{") - (token == "}")
        if depth < 0:
            raise UnreadableAwk
        if depth:
            action.append(token)
        elif token == "}":
            while action[-1] == ";":
                action.pop()
            rules.append((pattern, action[1:]))
            pattern, action = [], []
        elif token != ";":
            pattern.append(token)
        elif pattern:
            rules.append((pattern, None))
            pattern = []
        elif before != "}":
            raise UnreadableAwk  # gawk refuses an empty rule
    if depth:
        raise UnreadableAwk
    return rules


def split_at(tokens: list[str], *separators: str) -> list[list[str]]:
    """The pieces between the separators that are in no brackets."""
    pieces: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token in separators and depth == 0:
            pieces.append([])
        else:
            pieces[-1].append(token)
    return pieces
