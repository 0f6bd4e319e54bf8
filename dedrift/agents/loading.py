"""Finding the user's own function, named as MODULE:FUNCTION."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib.machinery import ModuleSpec, PathFinder
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from dedrift.errors import DedriftError, did_you_mean

_imported: dict[str, tuple[str, bytes]] = {}  # by module: its project, and its source at the time


def load_function(spec: str, directory: Path) -> Callable[..., Any]:
    name, attribute = _parts(spec)
    module = _import(spec, directory)
    try:
        function: Callable[..., Any] = attrgetter(attribute)(module)
    except AttributeError:
        where = getattr(module, "__file__", None) or name
        hint = did_you_mean(attribute, (n for n, value in vars(module).items() if callable(value)))
        raise DedriftError(f"Cannot load {spec}: {where} has no {attribute!r}.{hint}") from None
    if not callable(function):
        raise DedriftError(f"Cannot load {spec}: {attribute!r} is not a function.")
    return function


def module_source(spec: str, directory: Path) -> bytes:
    """The module's source, whatever its line endings, found without running any of it."""
    name = _parts(spec)[0]
    top, *rest = name.split(".")
    found = PathFinder.find_spec(top, [str(directory.resolve())])
    if not (found and found.has_location):  # a bare directory yields to an installed package
        found = _installed(top, found)
    for part in rest:
        places = found.submodule_search_locations if found else None
        found = PathFinder.find_spec(part, list(places)) if places else None
    if found is None:
        raise DedriftError(
            f"Cannot load {spec}: there is no module {name!r} in {directory.resolve()}, "
            "and none is installed."
        )
    source = Path(found.origin).read_bytes() if found.origin and found.has_location else b""
    return source.replace(b"\r\n", b"\n")


def _installed(name: str, bare_directory: ModuleSpec | None) -> ModuleSpec | None:
    found = None if name in _imported else importlib.util.find_spec(name)
    return found if found and (found.has_location or not bare_directory) else bare_directory


def _parts(spec: str) -> tuple[str, str]:
    module, _, attribute = spec.partition(":")
    module = module.removesuffix(".py").removeprefix("./").replace("/", ".")
    if not all(
        part.replace("-", "_").isidentifier() for part in f"{module}.{attribute}".split(".")
    ):
        raise DedriftError(f"{spec!r} is not MODULE:FUNCTION, such as my_agent:answer.")
    return module, attribute


def _import(spec: str, directory: Path) -> ModuleType:
    """A process that serves several projects, or outlives an edit, gets the current code."""
    name, root = _parts(spec)[0], str(directory.resolve())
    top = name.partition(".")[0]
    importlib.invalidate_caches()
    state = root, module_source(spec, directory)
    if _imported.get(top, state)[0] != root or _imported.get(name, state) != state:
        for loaded in [key for key in sys.modules if key.partition(".")[0] == top]:
            del sys.modules[loaded]
            _imported.pop(loaded, None)
    if top not in sys.modules and PathFinder.find_spec(top, [root]):
        _imported[top] = state
    if top in _imported:
        _imported[name] = state
    sys.path[:] = [root, *(entry for entry in sys.path if entry != root)]
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        raise DedriftError(f"Cannot load {spec}: importing {name} raised {cause}") from error
