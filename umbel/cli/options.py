"""Turn groups of settings into command-line options, so that each is declared once."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, get_args, get_origin

import typer
import typer.core
from pydantic.fields import FieldInfo

from umbel.options import Options

Command = Callable[..., None]
typer.core.HAS_RICH = False  # Otherwise Typer escapes brackets for Rich, even in plain help.


def new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, rich_markup_mode=None, no_args_is_help=True)


def with_options(*groups: type[Options], without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command an option for every field. Those that the user typed arrive in its `**options`.

    Values arrive as typed, and the settings check them, so Python and the command line agree.
    """

    def decorate(command: Command) -> Command:
        own = {n: p for n, p in inspect.signature(command).parameters.items() if p.kind != p.VAR_KEYWORD}
        added = {
            name: _parameter(name, field)
            for group in groups
            for name, field in group.model_fields.items()
            if name not in own and name not in without
        }

        @wraps(command)
        def run(**given: Any) -> None:
            command(**{name: value for name, value in given.items() if name in own or value is not None})

        parameters = {**own, **added}
        run.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
        run.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
        return run

    return decorate


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    kinds = [field.annotation, *get_args(field.annotation)]
    choices = [str(choice) for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    metavar = "|".join(choices) or ("INTEGER" if int in kinds else "NUMBER" if float in kinds else "TEXT")
    flag = bool in kinds
    shown = (
        isinstance(field.default, str | int | float) and field.default is not False and field.default != ""
    )
    option = typer.Option(
        None,
        help=f"{field.description or ''}" + (f"  [default: {field.default}]" if shown else ""),
        metavar=None if flag else metavar,
        show_default=False,
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=bool | None if flag else str | None
    )
