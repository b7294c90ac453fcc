"""Builds the command line from the table of commands and their options."""

import atexit
import gc
import io
import logging
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import MISSING, Field, fields
from inspect import Parameter as Formal
from inspect import Signature
from typing import Annotated, Any, get_args, get_origin

from cyclopts import App, CycloptsError, Group, Parameter
from tqdm.contrib.logging import logging_redirect_tqdm

from lesionkit.cli.commands import COMMANDS, GROUPS, Command, Input
from lesionkit.errors import InputError
from lesionkit.options.analyses import Loading
from lesionkit.options.base import flag_of
from lesionkit.progress import heartbeat, log
from lesionkit.version import __version__
lazy from lesionkit.cli.run import run

ANALYSIS, INPUT, OUTPUT = map(Group.create_ordered, ("Analysis", "Reading the input", "Output"))
SEVERAL_WORDS = ("at", "versus", "moved", "recode", "slices")
STOPPED = (
    "Stopped. Finished results are kept. If you repeat it, a simulation, “connectome” or "
    "“normalize” goes on from here."
)
FIRST = ("connectome", "methods", "score", "deficit", "covariates", "effect", "at")


def program() -> None:
    """`main`, in a process of its own."""
    # Looking for cycles among the libraries' objects would add half a second to every command.
    gc.set_threshold(100_000, 2, 2)
    atexit.register(gc.freeze)
    # Being ended by a cluster, or by closing the window, tidies up as Ctrl+C does.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    main()


def main(arguments: Sequence[str] | None = None) -> None:
    app = App(
        name="lesionkit",
        help="Lesion–behaviour mapping: which tissue does a function need?",
        version=__version__,
        suppress_keyboard_interrupt=False,
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
    )
    for place, command in enumerate(COMMANDS):
        group, _, name = command.name.rpartition(" ")
        if group and group not in app:
            app.command(App(name=group, help=GROUPS[group], sort_key=place))
        parent = app[group] if group else app
        parent.command(_function(command), name=name, help=command.help, sort_key=place)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every console can show ³ or ρ
    logging.basicConfig(format="%(message)s")
    try:
        app(arguments, exit_on_error=False)
    except CycloptsError:
        sys.exit(2)
    except KeyboardInterrupt:
        _stop(STOPPED, 130)
    except InputError as error:
        _stop(f"Error: {error}", 2)
    except OSError as error:
        _stop(f"Error: {error}. Check the path, its permissions and the free space.", 2)


def _stop(message: str, status: int) -> None:
    print(message, file=sys.stderr)
    sys.exit(status)


def _function(command: Command) -> Callable[..., None]:
    def call(*args: Any, **kwargs: Any) -> None:
        given = signature.bind(*args, **kwargs).arguments
        log.setLevel(logging.ERROR if given.get("quiet") else logging.INFO)
        with heartbeat("Working"), logging_redirect_tqdm():
            run(command, given)

    own = {item.name: _option(item, ANALYSIS) for item in fields(command.options)}
    loading = {item.name: _option(item, INPUT) for item in fields(Loading)}
    options = own | {name: option for name, option in loading.items() if name not in own}
    first = [name for name in FIRST if name in own]
    names = dict.fromkeys([*first, *(options if command.reads_cohort else own)])
    signature = Signature(
        [
            *map(_positional, command.inputs),
            *(options[name] for name in names),
            _keyword("out", str, command.folder, help="Folder for the result.", group=OUTPUT),
            _keyword("overwrite", bool, False, help="Replace an earlier result.", group=OUTPUT),
            _keyword("no_report", bool, False, help="Write no report.html.", group=OUTPUT),
            _keyword("quiet", bool, False, help="Print only errors.", group=OUTPUT),
        ]
    )
    vars(call).update(__signature__=signature)
    call.__annotations__ = {name: item.annotation for name, item in signature.parameters.items()}
    return call


def _positional(given: Input) -> Formal:
    return Formal(
        given.name,
        Formal.VAR_POSITIONAL if given.count == "many" else Formal.POSITIONAL_ONLY,
        default=None if given.count == "optional" else Formal.empty,
        annotation=Annotated[str, Parameter(help=given.help)],
    )


def _option(item: Field, group: Group) -> Formal:
    kind: Any = item.type
    text, default = item.metadata["help"], item.default
    if item.name == "score":
        kind, text = list[str], "Column of scores. Several get a subfolder each."
    elif get_origin(kind) is Sequence:
        (single,) = get_args(kind)
        kind = list[single] if single in (int, float) else list[str]  # type: ignore[valid-type]
        text += " Repeatable." * (item.name not in (*SEVERAL_WORDS, "ids"))
    elif str in get_args(kind):
        kind = str
    if isinstance(default, tuple):
        default = list(default) or None
    return _keyword(
        item.name,
        kind,
        Formal.empty if default is MISSING else default,
        name=flag_of(item),
        help=text,
        group=group,
        negative=f"--no-{item.name}" if kind == bool | None else (),
        consume_multiple=item.name in SEVERAL_WORDS,
        show_default=default not in (None, MISSING) and default is not False,
    )


def _keyword(key: str, kind: Any, default: Any, **settings: Any) -> Formal:
    if kind is bool:
        settings["show_default"] = False
    annotation = Annotated[kind, Parameter(**settings)]
    return Formal(key, Formal.KEYWORD_ONLY, default=default, annotation=annotation)
