"""What a locale changes in the commands that the planner knows. The readers describe them under C or C.UTF-8."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar, cast

from pmux.plan.traits import Charset, Traits
from pmux.worker.process.locales import CATEGORIES, PLAIN, Numbers, chosen, glibc_version, is_utf8, sorts_by_bytes
from pmux.worker.wire.steps import Alike, Edit, Grep, Keep, Regex, Script, Sed, Substitute, Where

# Their letters have the usual cases, and a-z holds just those 26 of ASCII, of which no two collate as one.
_USUAL_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt", "ru", "sv")
_ISO_LANGUAGES = (*_USUAL_LANGUAGES, "tr")  # they collate by the ISO 14651 table, which glibc renewed in 2.28
_READ_PATTERNS = ("grep", "egrep", "fgrep", "sed", "nl", "tac")
_READ_BYTES = ("cat", "head", "tail", "base64", "jq")
AWKS = ("awk", "gawk", "mawk")
_RISING: tuple[Alike, ...] = ("nothing", "ascii", "common", "anything")
_Edit = TypeVar("_Edit", bound=Edit)


class Locale(NamedTuple):
    charset: Charset = "bytes"
    usual_letters: bool = True  # classes and cases are those of C or C.UTF-8
    collation: Literal["bytes", "usual", "iso", "other"] = "bytes"
    numbers: Numbers = Numbers()
    names: tuple[str, ...] = ()  # those that its characters, order and numbers come from, bar C
    months: str = ""  # the name that they come from, unless it is C


def read_locale(variables: Mapping[str, str], look_up: Callable[[str], Numbers | None]) -> Locale:
    names = [chosen(variables, category) for category in CATEGORIES]
    found = {name: look_up(name) for name in dict.fromkeys(names) if name not in PLAIN}
    installed = {name: numbers for name, numbers in found.items() if numbers}
    if not installed:
        return Locale()
    letters, order, numeric, time = names[:4]
    needed = tuple(name for name in installed if name in names[:3])
    months = time if time in installed else ""
    if len(installed) < len(found):  # most programs then run in C, but bash and gawk keep what is installed
        return Locale("other", False, "other", Numbers("?", "?"), needed, months)
    charset: Charset = "bytes" if letters in PLAIN else "utf8" if is_utf8(letters) else "other"
    usual_letters = sorts_by_bytes(letters) or (charset == "utf8" and _language(letters) in _USUAL_LANGUAGES)
    locale = Locale(charset, usual_letters, "other", installed.get(numeric, Numbers()), needed, months)
    if sorts_by_bytes(order):
        return locale._replace(collation="bytes")
    if charset == "utf8" and is_utf8(order) and _language(order) in _ISO_LANGUAGES and glibc_version() >= (2, 28):
        return locale._replace(collation="usual" if _language(order) in _USUAL_LANGUAGES else "iso")
    return locale


def _language(name: str) -> str:
    return name.partition("_")[0]


def localised(name: str, args: Sequence[str], traits: Traits, locale: Locale) -> Traits:
    """`traits` without the claims that do not hold in this locale."""
    if not traits.known:
        return traits
    if name == "sort":
        return _localised_sort(traits, locale)
    alike = _alike(name, args, traits, locale)
    builtin = traits.builtin
    if (
        isinstance(builtin, Script)
        and locale.charset != "other"
        and (locale.usual_letters or not builtin.reads_letters)
    ):
        builtin = builtin._replace(needs_points=builtin.reads_numbers and locale.numbers.point != ".")
    elif locale.charset == "other" or alike == "nothing":
        builtin = None
    elif isinstance(builtin, Grep) and builtin.regex:
        builtin = builtin._replace(regex=_confined(builtin.regex, alike, locale))
    elif isinstance(builtin, Sed):
        builtin = Sed(tuple(_confined_edit(edit, alike, locale) for edit in builtin.edits))
    sums = None if locale.charset == "other" else traits.sums
    reads_bytes = name in _READ_BYTES or traits.takes == "stored" or (name, traits.role) == ("wc", "count")
    return traits._replace(builtin=builtin, sums=sums, alike_on=alike, locales=() if reads_bytes else locale.names)


def _confined(regex: Regex, alike: Alike, locale: Locale) -> Regex:
    if alike == "anything":
        return regex
    if alike == "ascii" and not (regex.ascii_only and locale.usual_letters and locale.collation == "usual"):
        return regex._replace(ascii_only=True, doubt=b"")
    return regex._replace(common_only=True)


def _confined_edit(edit: _Edit, alike: Alike, locale: Locale) -> _Edit:
    if isinstance(edit, Where):
        edits = tuple(_confined_edit(inner, alike, locale) for inner in edit.edits)
        return cast(_Edit, Where(_confined_edit(edit.lines, alike, locale), edits))
    if isinstance(edit, Keep | Substitute):
        return cast(_Edit, edit._replace(regex=_confined(edit.regex, alike, locale)))
    return edit


def _localised_sort(traits: Traits, locale: Locale) -> Traits:
    reads_numbers = bool(traits.letters & set("ghn"))
    months = (locale.months,) if "M" in traits.letters and locale.months else ()
    is_plain = locale.collation == "bytes" and not (reads_numbers and locale.numbers != Numbers()) and not months
    order = traits.order
    if order and locale.collation != "bytes":
        order = order._replace(ties="common" if locale.collation in ("usual", "iso") else "ascii")
    if order and " " in locale.numbers.thousands:  # a count would run on into the digits after it
        order = order._replace(by_count=0)
    bytewise = traits.bytewise and is_plain
    return traits._replace(
        order=order,
        bytewise=bytewise,
        alike_on="anything" if is_plain and locale.usual_letters else "nothing",
        locales=() if bytewise else (*locale.names, *months),
    )


def _alike(name: str, args: Sequence[str], traits: Traits, locale: Locale) -> Alike:
    """The text on which C.UTF-8 gives the same."""
    if locale.charset == "other":
        return "nothing"
    text = "\n".join(args)
    if name in AWKS:
        # mawk reads and writes the locale's decimal mark, and %'d groups digits.
        usual_numbers = (locale.numbers.point == "." or name == "gawk") and not (
            "'" in text and locale.numbers.thousands
        )
        script = traits.builtin if isinstance(traits.builtin, Script) else Script((), True, True)
        differs = (script.reads_numbers and not usual_numbers) or (script.reads_letters and not locale.usual_letters)
        return "nothing" if differs else "anything"
    if name == "tr":
        return "anything" if locale.usual_letters or not ("[:upper:]" in text or "[:lower:]" in text) else "nothing"
    if name not in _READ_PATTERNS:
        return "anything" if locale.usual_letters or name == "cut" or traits.role.startswith("uniq") else "nothing"
    return min(_alike_in_letters(text, traits, locale), _alike_in_order(text, locale), key=_RISING.index)


def _alike_in_letters(text: str, traits: Traits, locale: Locale) -> Alike:
    grep = traits.builtin
    if locale.usual_letters or traits.role == "drops_empty":
        return "anything"
    if not isinstance(grep, Grep):
        return "nothing"
    if not grep.ignore_case:
        return "ascii" if grep.regex and grep.regex.ascii_only else "anything"
    # In Turkish, the capital of i is not I.
    return "nothing" if grep.regex or b"i" in grep.literal else "anything"


def _alike_in_order(text: str, locale: Locale) -> Alike:
    """Any `[` is taken to open a bracket expression, which can only make the answer more careful."""
    if locale.collation == "bytes" or not ("[" in text or "\\S" in text or "\\W" in text):
        return "anything"
    import re

    brackets = re.findall(r"(?s)(?=\[(\^?\]?(?:\[:\w+:\]|[^]])*)\])", text)
    ranges = [ends for inside in brackets for ends in re.findall(r"(?s)(?=(.)-(.))", inside.removeprefix("^"))]
    of_letters = [first + last for first, last in ranges if not (first + last).isdigit()]
    # A negation takes two characters that collate as one, such as the Czech ch, for one.
    negates = "[^" in text or "\\S" in text or "\\W" in text
    if "[=" in text or "[." in text.replace("[.]", "") or not "".join(brackets).isascii():
        return "nothing"
    if (of_letters and locale.collation != "usual") or (negates and locale.collation == "other"):
        return "nothing"
    if not all(ends.isalpha() and (ends.islower() or ends.isupper()) for ends in of_letters):
        return "nothing"
    if of_letters or (ranges and locale.collation == "other"):
        return "ascii"  # é is in a-z
    return "common" if ranges or negates else "anything"  # ² is in 0-9
