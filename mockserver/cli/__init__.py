"""The `stopreason` command. Each subcommand is the `command` of the module with its name."""

from importlib import import_module

import click

# Exit statuses. click uses the last for wrong use too.
SOUND, FINDINGS, UNUSABLE = 0, 1, 2

_COMMANDS = ("fuzz", "serve", "replay", "lint", "show", "record", "convert")


class Unusable(click.ClickException):
    """Wrong use, or input that cannot be read."""

    exit_code = UNUSABLE


class _LazyGroup(click.Group):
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
