"""The condition of `--where`. It is parsed and walked, never executed."""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from lesionkit.data.table import Table, folded, to_number
from lesionkit.errors import InputError, listing

COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
TOKENS = re.compile(r"""('[^']*'|"[^"]*")|`([^`]*)`|(?<![=!<>])=(?!=)""")


def meets(condition: str, table: Table, rows: np.ndarray) -> pd.Series:
    """For each row True, False, or NA where a value that it needs is missing."""
    quoted: list[str] = []

    def as_python(token: re.Match[str]) -> str:
        if token[2] is None:
            return token[1] or "=="
        quoted.append(token[2])
        return f"_column_{len(quoted) - 1}"

    def column(node: ast.expr) -> str:
        if not isinstance(node, ast.Name):
            raise SyntaxError
        return quoted[int(node.id[8:])] if node.id.startswith("_column_") else node.id

    def walk(node: ast.expr, rows: np.ndarray) -> pd.Series:
        match node:
            case ast.BoolOp(op=ast.Or()):
                return reduce(operator.or_, (walk(part, rows) for part in node.values))
            case ast.BoolOp(values=[first, *others]):
                met = walk(first, rows)
                for part in others:  # rows that already fail may hold text among the numbers
                    met &= walk(part, rows[met.fillna(True).to_numpy(bool)]).reindex(rows)
                return met
            case ast.UnaryOp(op=ast.Not()):
                return ~walk(node.operand, rows)
            case ast.Compare(ops=[ast.In() | ast.NotIn() as kind], comparators=[values]):
                name, listed = column(node.left), ast.literal_eval(values)
                listed = [listed] if isinstance(listed, str | int | float) else listed
                met = reduce(operator.or_, (_compare(table, rows, name, ast.Eq, x) for x in listed))
                return met if isinstance(kind, ast.In) else ~met
            case ast.Compare(ops=[ast.Lt() | ast.LtE() as low, high], comparators=[middle, top]):
                above = ast.Gt() if isinstance(low, ast.Lt) else ast.GtE()
                ends = [
                    ast.Compare(middle, [above], [node.left]),
                    ast.Compare(middle, [high], [top]),
                ]
                return walk(ast.BoolOp(ast.And(), [*ends]), rows)
            case ast.Compare(ops=[kind], comparators=[value]):
                return _compare(table, rows, column(node.left), type(kind), ast.literal_eval(value))
        raise SyntaxError

    try:
        return walk(ast.parse(TOKENS.sub(as_python, condition).strip(), mode="eval").body, rows)
    except InputError:
        raise
    except SyntaxError, ValueError, TypeError, LookupError, RecursionError:
        raise InputError(
            f"--where {condition!r} is not understood. Compare a column with a number or quoted "
            "text, as in \"sex == 'F' and age < 80\" or \"`study site` in ('A', 'B')\"."
        ) from None


def _compare(table: Table, rows: np.ndarray, name: str, kind: type, value: object) -> pd.Series:
    text = folded(str(value))
    number = to_number(text)
    if table.is_numeric(name) and not np.isnan(number):
        cells, wanted = table.values(name, rows), number
    elif kind in (ast.Eq, ast.NotEq):
        cells, known = table.groups(name).loc[rows], table.groups(name).dropna().unique()
        if text not in known:
            raise InputError(
                f"--where: column {name!r} never holds {value!r}. It holds {listing(known)}."
            )
        return COMPARISONS[kind](cells, text).astype("boolean").mask(cells.isna())
    else:
        raise InputError(f"--where: {name!r} and {value!r} are not both numbers. Use == or !=.")
    return COMPARISONS[kind](cells, wanted).astype("boolean").mask(cells.isna())
