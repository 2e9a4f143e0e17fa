"""The `umbel` command. A subcommand's module is imported only when that subcommand runs."""

import atexit
import gc
import io
import logging
import signal
import sys
from importlib import import_module

import click

from umbel.about import VERSION
from umbel.errors import UmbelError, printable

# Each lives in `umbel.cli.<name>`, as a Typer `app`.
COMMANDS = {
    "simulate": "Split one graph over sites and run the whole exchange on this machine.",
    "summarize": "At a site: write the one file that leaves it.",
    "aggregate": "Anywhere: combine the sites' uploads into a model.",
    "adapt": "At a site: fit its own model from the global one, once.",
    "predict": "At a site: label every node with a model.",
    "benchmark": "Run a grid of graphs, methods and seeds, and tabulate it.",
    "report": "Rebuild a run's report.html from its saved results.",
    "inspect": "Say exactly what an upload or a model discloses.",
    "keys": "At a site: make a key pair for masked uploads.",
    "deploy": "Set up and run a coordinator and sites on their own machines.",
    "explain": "Label a graph with text, asking an LLM about a few well-chosen nodes (BOSQ).",
}


class PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        from typer.main import get_command

        command = get_command(import_module(f"umbel.cli.{name}").app)
        command.help = command.help or COMMANDS[name]
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, prog_name="umbel")
def umbel() -> None:
    """Label a graph that is split over sites, in one exchange and with no training."""


def main() -> None:
    # Imports make many objects and no garbage, and collecting at exit frees nothing that matters.
    gc.set_threshold(100_000)
    atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())  # It would report leaks.
    if isinstance(sys.stdout, io.TextIOWrapper):  # Piped output on Windows is cp1252, which has no ε or δ.
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("umbel")
    handler = logging.StreamHandler()
    handler.setFormatter(PrintableFormatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    # Leave through `finally` blocks, which stop child processes and remove half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        umbel(prog_name="umbel")
    except (UmbelError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError as error:
        sys.exit(f"Error: this run does not fit in the machine's memory. {error}".strip())
