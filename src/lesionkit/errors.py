"""The one error that users are meant to see, and words for lists and counts."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that the user must mend. Each problem names the item, the fault and the remedy."""

    def __init__(self, *problems: str) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__(*self.problems)

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n- ".join([f"{len(self.problems)} problems:", *self.problems])


class Problems(list[str]):
    """Gathers problems, so that the user hears of all of them at once."""

    @contextmanager
    def collect(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.extend(error.problems)

    @contextmanager
    def fatal(self) -> Iterator[None]:
        """For a step that the rest needs: its problems are raised, after those so far."""
        try:
            yield
        except InputError as error:
            raise InputError(*self, *error.problems) from None

    def raise_any(self) -> None:
        if self:
            raise InputError(*self)


def refuse_later(source: object, version: int, known: int) -> None:
    if version > known:
        raise InputError(f"{source} was written by a later lesionkit. Upgrade to open it.")


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
