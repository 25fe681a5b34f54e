"""The `stopreason` command. Each subcommand is the `command` of the module with its name."""

import signal
from importlib import import_module
from typing import Any, NoReturn

import click

# Exit statuses. click uses the last for wrong use too.
SOUND, FINDINGS, UNUSABLE = 0, 1, 2

_COMMANDS = ("fuzz", "serve", "replay", "lint", "show", "record", "convert")


class Unusable(click.ClickException):
    """Wrong use, or input that cannot be read."""

    exit_code = UNUSABLE


class _Terminated(KeyboardInterrupt):
    """SIGTERM unwinds as Ctrl-C does, so that an agent's process is not left running."""


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


class _LazyGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        before = signal.signal(signal.SIGTERM, _terminate)
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:  # click would exit with 1, which stands for findings
            ctx.exit(128 + (signal.SIGTERM if isinstance(interrupt, _Terminated) else signal.SIGINT))
        finally:
            if signal.getsignal(signal.SIGTERM) is _terminate:
                signal.signal(signal.SIGTERM, before)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"stopreason.cli.{cmd_name}").command if cmd_name in _COMMANDS else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stopreason")
def main() -> None:
    """A strict fake of the Anthropic Messages API: script, fuzz and replay agent loops.

    Exit status: 0 sound, 1 findings, 2 wrong use or unreadable input.
    """
