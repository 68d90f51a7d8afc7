"""The command line. Nothing heavy is imported until a command runs."""

from rxlens.cli.commands import app, main

__all__ = ["app", "main"]
