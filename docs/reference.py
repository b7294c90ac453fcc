"""Writes reference.md from the table of commands and the public functions."""

import inspect
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Literal, get_args, get_origin

import lesionkit as lk
from lesionkit.cli.commands import COMMANDS
from lesionkit.options.analyses import Loading
from lesionkit.options.base import flag_of

START = """# Reference

This page is generated from the code. In Python, `--n-perm` is `n_perm`; others are in brackets.
Every command also takes `--out DIR`, `--overwrite`, `--no-report`, `--quiet` and `--n-jobs`.
"""
FORMS = {"one": "{}", "optional": "[{}]", "many": "{}..."}


def options_table(kind):
    rows = ["| Option | Default | Meaning |", "|---|---|---|"]
    for item in fields(kind)[1:]:
        flag, default = flag_of(item), item.default
        literals = [x for x in (item.type, *get_args(item.type)) if get_origin(x) is Literal]
        choices = "".join(f" One of {', '.join(map(str, get_args(x)))}." for x in literals)
        python = f" (`{item.name}`)" * bool(item.metadata["flag"])
        shown = ", ".join(map(str, default)) if isinstance(default, tuple) else default
        shown = (
            "required"
            if default is MISSING
            else ""
            if default is None or default is False
            else shown
        )
        rows.append(f"| `{flag}`{python} | {shown} | {item.metadata['help']}{choices} |")
    return "\n".join(rows) if len(rows) > 2 else ""


def described(name, function):
    own = inspect.signature(inspect.unwrap(function)).parameters.values()
    words = [
        "**options" if x.name == "options" else str(x.replace(annotation=x.empty)) for x in own
    ]
    kinds = [x.kind for x in own]
    if inspect.Parameter.KEYWORD_ONLY in kinds:
        words.insert(kinds.index(inspect.Parameter.KEYWORD_ONLY), "*")
    words = [word for word in words if word != "self"]
    return f"`{name}({', '.join(words)})`\n\n{inspect.getdoc(function) or ''}"


def reference():
    parts = [START, "## Reading a cohort", described("lesionkit.load_cohort", lk.load_cohort)]
    parts += ["Every command that takes masks has these options.", options_table(Loading)]
    for command in COMMANDS:
        usage = " ".join(
            [
                "lesionkit",
                command.name,
                *(FORMS[x.count].format(x.name.upper()) for x in command.inputs),
            ]
        )
        parts += [f"## {command.name}", f"`{usage}`: {command.help}"]
        parts.append(described(f"lesionkit.{command.function}", getattr(lk, command.function)))
        parts.append(options_table(command.options))
    parts.append("## Other functions")
    parts += [described(f"lesionkit.{x}", getattr(lk, x)) for x in ("load_result", "lesion_matrix")]
    for method in (lk.Result.save, lk.Result.plot, lk.Cohort.with_columns):
        parts.append(described(method.__qualname__, method))
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(reference(), "utf-8")
