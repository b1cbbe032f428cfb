"""The one loop that tries work again, for as long as its failures can be mended."""

import contextlib
from collections.abc import Callable, Iterator

from pmux.errors import PmuxError


def reruns(mend: Callable[[PmuxError], bool]) -> Iterator[contextlib.AbstractContextManager[None]]:
    """`for attempt in reruns(mend): with attempt: ...` goes round again if `mend` has dealt with the error."""
    again = True

    @contextlib.contextmanager
    def attempt() -> Iterator[None]:
        nonlocal again
        try:
            yield
        except PmuxError as error:
            if not (again := mend(error)):
                raise

    while again:
        again = False
        yield attempt()
