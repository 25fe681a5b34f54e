"""Hearing of a module that the code under test imports only once it is running."""

import sys
from collections.abc import Callable, Collection, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


class AfterImport:
    """While on `sys.meta_path`, calls `imported` whenever one of these modules has been imported."""

    def __init__(self, names: Collection[str], imported: Callable[[], None]) -> None:
        self._names, self._imported = names, imported

    def install(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def remove(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._names else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        loader = spec.loader

        def exec_module(module: ModuleType) -> None:
            del vars(loader)["exec_module"]
            loader.exec_module(module)
            self._imported()

        vars(loader)["exec_module"] = exec_module
        return spec
