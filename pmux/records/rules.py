"""Rules: which records to read, what to do to them, and how to total them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from pmux.engine.keywords import FileNames, names_of
from pmux.errors import UsageError
from pmux.plan.steps import Grouping
from pmux.records.merged_totals import Group
from pmux.records.settings import reading_of
from pmux.records.tables import Table

Record = dict[str, Any]
Preprocessor = Callable[[Record], Iterable[Record]]
ResultProcessor = Callable[[str, Iterator[Record]], object]


class Keyset:
    """One table of a rule's result: a row for each distinct key, with its count and its sums.

    `column_names` renames columns, and `keep` is given each finished row and says whether to print it.
    """

    def __init__(
        self,
        key_parts: str | Sequence[str],
        value_parts: str | Sequence[str] = (),
        *,
        count: bool = True,
        column_names: Mapping[str, str] | None = None,
        keep: Callable[[Record], object] | None = None,
    ) -> None:
        keys, sums = self.grouping = Grouping(_names(key_parts, "key"), _names(value_parts, "sum"))
        if not keys:
            raise UsageError("a keyset needs at least one key part")
        renamed = dict(column_names or {})
        for name in renamed.keys() - {*keys, *sums, "count"}:
            raise UsageError(f"column_names has {name!r}, which is not a part of the keyset")
        self.keep = keep
        self._key_columns = [renamed.get(name, name) for name in keys]
        self._sum_columns = [f"sum_{name}" if name in keys else renamed.get(name, name) for name in sums]
        own_name = "_count" if "count" in keys + sums else renamed.get("count", "count")
        self._count_column = own_name if count else None
        self.columns = self.table("", ()).columns
        if twice := _repeated(self.columns):
            raise UsageError(f"two columns would be named {twice!r}")

    def table(self, name: str, groups: Iterable[Group]) -> Table:
        return Table(name, self._key_columns, self._count_column, self._sum_columns, groups)

    def row(self, group: Group) -> Record:
        key, count, sums = group
        values = [*key, *[count] * bool(self._count_column), *map(Decimal, sums)]
        return dict(zip(self.columns, values, strict=True))


class Rule:
    """Each record passes through the `preprocess` generators, then the `transforms`, and is added to every keyset.

    Further keywords say how the files are written: format, delimiter, fields, encoding, decimal, quoting, keep_total.
    """

    def __init__(
        self,
        name: str,
        keysets: Keyset | Mapping[str, Keyset],
        *,
        sources: FileNames = (),
        preprocess: Preprocessor | Sequence[Preprocessor] = (),
        transforms: Mapping[str, Callable[[Any], Any]] | None = None,
        result_processor: ResultProcessor | None = None,
        **reading: Any,
    ) -> None:
        self.name = name
        self.keysets = {name: keysets} if isinstance(keysets, Keyset) else keysets
        self.sources = names_of(sources)
        self.preprocess = (preprocess,) if callable(preprocess) else tuple(preprocess)
        self.transforms = dict(transforms or {})
        self.result_processor = result_processor
        self.reading = reading_of(**reading)
        values = list(self.keysets.values()) if isinstance(self.keysets, Mapping) else []
        if not values or not all(isinstance(keyset, Keyset) for keyset in values):
            raise UsageError("keysets takes a Keyset, or a dict from names to Keysets")
        for each in (name, *self.keysets):
            if not isinstance(each, str) or not each or not each.isprintable() or "/" in each:
                raise UsageError(f"{each!r} cannot name a rule or a keyset: it must be text that can name a file")
        optional = filter(None, [result_processor, *(keyset.keep for keyset in values)])
        for function in (*self.preprocess, *self.transforms.values(), *optional):
            if not callable(function):
                raise UsageError(f"rule {name}: {function!r} is not a function")


def _names(parts: str | Sequence[str], kind: str) -> tuple[str, ...]:
    names = (parts,) if isinstance(parts, str) else tuple(parts)
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise UsageError(f"a {kind} must be the name of a field, not {name!r}")
    if twice := _repeated(names):
        raise UsageError(f"the {kind} {twice!r} is given twice")
    return names


def _repeated(names: Sequence[str]) -> str | None:
    return next((name for name in names if names.count(name) > 1), None)
