"""Prints docs/commands.md from the commands' own help. `make docs` runs it."""

import click

from streamclf.cli.group import group


def section(context: click.Context) -> str:
    return f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n"


if __name__ == "__main__":
    root = click.Context(group, info_name="streamclf", terminal_width=110, **group.context_settings)
    contexts = [click.Context(command, root, name) for name, command in group.commands.items()]
    print("# Command reference\n\nGenerated from `--help` by `make docs`.\n")
    print("\n".join(map(section, [root, *contexts])), end="")
