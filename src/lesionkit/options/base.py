"""How an option is declared and checked."""

import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args, get_origin

from lesionkit.errors import Problems

Rule = tuple[Callable[[Any], object], str]


def whole(least: int, most: int) -> Rule:
    return (
        lambda x: isinstance(x, numbers.Integral) and least <= int(x) <= most,
        f"a whole number from {least:,} to {most:,}",
    )


def between(low: float, high: float, wanted: str) -> Rule:
    return lambda x: isinstance(x, numbers.Real) and low < float(x) < high, wanted


def each(rule: Rule) -> Rule:
    return lambda values: all(map(rule[0], values)), rule[1]


SHARE = between(0, 1, "a number between 0 and 1")
POSITIVE = between(0, math.inf, "a number above 0")
SEED = whole(0, 2**63 - 1)
NUMBER = between(-math.inf, math.inf, "a number")


def option(default: Any, text: str, rule: Rule | None = None, flag: str | None = None) -> Any:
    """A field with its help text, the rule for its values, and its flag if not its name."""
    return field(default=default, metadata={"help": text, "rule": rule, "flag": flag})


def inherit(owner: Any, name: str, default: Any) -> Any:
    """Another class's option, with a default of its own."""
    return field(default=default, metadata=owner.__dataclass_fields__[name].metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    n_jobs: int | None = option(
        None,
        "Cores to use (default: all). The result does not depend on it.",
        (lambda x: isinstance(x, int) and (x > 0 or x == -1), "a number of cores"),
    )

    def __post_init__(self) -> None:
        problems = Problems()
        for item in fields(self):
            value, rule = getattr(self, item.name), item.metadata["rule"]
            if get_origin(item.type) is Sequence:
                several = isinstance(value, Iterable) and not isinstance(value, str)
                value = tuple(value if several else [] if value is None else [value])
                object.__setattr__(self, item.name, value)
            if choices := _choices(item.type):
                rule = (choices.__contains__, " or ".join(map(str, choices)))
            if rule and not (value is None and item.default is None) and not rule[0](value):
                problems.append(f"{flag_of(item)} is {value!r}. Give {rule[1]}.")
        problems.raise_any()

    @classmethod
    def among(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Those of the settings that this class declares."""
        return {item.name: settings[item.name] for item in fields(cls) if item.name in settings}

    def given(self, name: str) -> bool:
        """Whether an option differs from its default."""
        return bool(getattr(self, name) != self.__dataclass_fields__[name].default)


def flag_of(item: Any) -> str:
    return str(item.metadata["flag"] or "--" + item.name.replace("_", "-"))


def _choices(kind: Any) -> tuple[object, ...]:
    literals = [part for part in (kind, *get_args(kind)) if get_origin(part) is Literal]
    return get_args(literals[0]) if literals else ()
