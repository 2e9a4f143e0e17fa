"""Find a user's class from `module:Class`, a file, or an installed package's entry point."""

import hashlib
import inspect
import sys
from collections.abc import Mapping
from importlib import import_module, util
from itertools import count
from os import PathLike, fspath
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from umbel.errors import SettingsError

T = TypeVar("T")

_local: dict[str, type] = {}  # Classes that no other process could import, such as a notebook's.


def spec_of(plugin: object) -> object:
    """A class or a path, as the text that `find_plugin` takes. Anything else is left for settings to judge."""
    if not isinstance(plugin, type):
        return fspath(plugin) if isinstance(plugin, PathLike) else plugin
    module, name = plugin.__module__, plugin.__name__
    if module.startswith("umbel.") and vars(plugin).get("name"):
        return vars(plugin)["name"]
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is plugin:
        return f"{module}:{name}"
    specs = (f"<{name}>" if number == 1 else f"<{name} {number}>" for number in count(1))
    return next(spec for spec in specs if _local.setdefault(spec, plugin) is plugin)


def require_importable(spec: str) -> None:
    if spec in _local:
        raise SettingsError(
            f"Flower runs sites in other processes, which cannot import {spec}. "
            "Define that class at the top level of a module of its own."
        )


def find_plugin[T](spec: str, base: type[T], built_in: Mapping[str, str], group: str) -> type[T]:
    """The subclass of `base` that `spec` names. `built_in` and the entry points of `group` give short names."""
    if spec in _local:
        if not issubclass(_local[spec], base):
            raise SettingsError(f"{spec} is not a subclass of umbel's {base.__name__}.")
        return _local[spec]
    target = built_in.get(spec, spec)
    if ":" not in target and not target.endswith(".py"):
        from importlib.metadata import entry_points

        installed = {point.name: point.value for point in entry_points(group=group)}
        if spec not in installed:
            known = ", ".join([*built_in, *sorted(installed)])
            raise SettingsError(f"'{spec}' is unknown. Use one of {known}, or module:Class, or a .py file.")
        target = installed[spec]
    source, name = split_spec(target)
    try:
        module = _run_file(Path(source)) if source.endswith(".py") else _import(source)
    except (ImportError, OSError, SyntaxError) as error:
        raise SettingsError(f"Cannot load '{spec}': {error}") from error
    found = {
        title: value
        for title, value in vars(module).items()
        if inspect.isclass(value) and issubclass(value, base)
        if title == name or (not name and value.__module__ == module.__name__)
    }
    if len(found) != 1:
        problem = f"several ({', '.join(found)}); add :Class to pick one" if found else "none"
        raise SettingsError(
            f"'{spec}' must name one subclass of umbel's {base.__name__}, but names {problem}."
        )
    return found.popitem()[1]


def split_spec(spec: str) -> tuple[str, str]:
    """The module or file, and the class's name if there is one."""
    source, colon, name = spec.rpartition(":")
    return (source, name) if colon and not spec.endswith(".py") else (spec, "")


def _import(name: str) -> ModuleType:
    """Import a module, looking last in the working directory, which a console script leaves out."""
    sys.path.append(here := str(Path.cwd()))
    try:
        return import_module(name)
    finally:
        sys.path.remove(here)


def _run_file(path: Path) -> ModuleType:
    name = f"umbel_plugin_{hashlib.sha256(path.expanduser().read_bytes()).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = util.spec_from_file_location(name, path.expanduser())
        assert spec and spec.loader
        sys.modules[name] = module = util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
