"""The `iostrata` command."""

import io
import sys

import typer

from iostrata_server.cli import admin, diagnose, fleet, history, importing, inspect, review, runs, server, size, tune

app = typer.Typer(
    help="Measures what each layer of a storage stack costs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # µs, in an ASCII locale


app.add_typer(server.commands)
app.add_typer(admin.commands)
app.add_typer(diagnose.commands)
app.add_typer(runs.commands)
app.add_typer(tune.commands)
app.add_typer(fleet.commands)
app.add_typer(history.commands)
app.add_typer(review.commands)
app.add_typer(importing.commands)
app.add_typer(size.commands)
app.add_typer(inspect.commands)
