"""The code under test, as a command line names it: `FILE.py:FUNC`, `pkg.mod:FUNC` or `-- COMMAND`."""

import inspect
import os
import shutil
import sys
from annotationlib import Format
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial, reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import click

from stopreason.cli import Unusable
lazy from stopreason.fake import FakeClaude
lazy from stopreason.scripts.builders import answer
lazy from stopreason.strategies.agents import Command, Function

if TYPE_CHECKING:
    from stopreason.strategies.agents import Agent

_USUAL_PROMPT = "Hello. Please use your tools to help me."
_FORMS = "FILE.py:FUNC, pkg.mod:FUNC or -- COMMAND"


class TargetCommand(click.Command):
    """Passes the words after `--` to the callback as `program`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["program"] = tuple(args[split + 1 :])
        return rest


def load_target(
    target: str | None, command: Sequence[str] = (), prompt: str | None = None, hang_after: float | None = None
) -> Agent:
    if bool(target) == bool(command):
        raise Unusable(f"name one thing to run: {_FORMS}")
    limit = {} if hang_after is None else {"hang_after": hang_after}
    if target is None:
        if shutil.which(command[0]) is None:
            raise Unusable(f"cannot run {command[0]!r}: there is no such program")
        return Command(command, prompt=prompt, **limit)
    return Function(_with_prompt(load_object(target), target, prompt), **limit)


def load_object(target: str) -> Any:
    """Imports with a fake active, since a module may build its client, or even call the API, as it loads."""
    place, _, name = target.rpartition(":")
    if not place or not all(part.isidentifier() for part in name.split(".")):
        raise Unusable(f"{target!r} does not name a function; write {_FORMS}")
    is_file = place.endswith(".py") or os.sep in place
    if is_file and not os.path.isfile(place):
        raise Unusable(f"there is no file {place}")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    fake = FakeClaude(max_requests=100).script(then=answer()).open()
    try:
        with redirect_stdout(sys.stderr):
            module = _import_file(Path(place).resolve()) if is_file else import_module(place)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise Unusable(f"cannot import {place}: {type(error).__name__}: {error}") from error
    finally:
        fake.close()
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        raise Unusable(f"{place} has no {name!r}; it defines {', '.join(own) or 'no functions'}") from None


def _import_file(path: Path) -> ModuleType:
    """Its neighbours can be imported, as when it is run; and in a package, so can its relatives."""
    root, parts = path.parent, [path.stem]
    sys.path.insert(0, str(root))
    while (root / "__init__.py").exists():
        root, parts = root.parent, [root.name, *parts]
    if len(parts) > 1:
        sys.path.remove(str(path.parent))
        sys.path.insert(0, str(root))
        sys.path.append(str(path.parent))
        if all(part.isidentifier() for part in parts):
            return import_module(".".join(parts).removesuffix(".__init__"))
    loaded = sys.modules.get(path.stem)
    if loaded and getattr(loaded, "__file__", None) == str(path):
        return loaded
    spec = spec_from_file_location(f"{path.stem}_under_test" if loaded else path.stem, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _with_prompt(function: Any, target: str, prompt: str | None) -> Callable[[], Any]:
    if not callable(function):
        raise Unusable(f"{target} is not a function, but {type(function).__name__}")
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)  # its types may be for checkers only
    parameters = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    required = [each for each in parameters if each.default is each.empty and each.kind != each.VAR_POSITIONAL]
    if len(required) > 1:
        names = ", ".join(each.name for each in required)
        raise Unusable(f"{target} needs several arguments ({names}); wrap it in a function that takes only a prompt")
    if prompt is not None and not parameters:
        prompt = None
    if not required and prompt is None:
        return function  # type: ignore[no-any-return]
    text, first = _USUAL_PROMPT if prompt is None else prompt, (required or parameters)[0]
    by_name = first.kind == first.KEYWORD_ONLY
    bound = partial(function, **{first.name: text}) if by_name else partial(function, text)
    name = target.rpartition(":")[2]
    source = f"lambda: {name}({f'{first.name}=' if by_name else ''}{text!r})"
    vars(bound).update(source=source, __qualname__=name, __module__=getattr(function, "__module__", ""))
    return bound
