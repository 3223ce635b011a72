"""The `iostrata` command."""

import io
import sys

from iostrata_spec.lazy_commands import Catalogue, lazy_app

COMMANDS: Catalogue = {
    "iostrata_server.cli.server": {
        "up": "Start the dashboard, its stores and a local worker.",
        "serve": "Run the dashboard alone, on your own Postgres and Redis.",
    },
    "iostrata_server.cli.admin": {
        "link": "Print a single-use link that signs a user in.",
        "enrolment-token": "Print a single-use token for `iostrata-worker enrol`.",
        "migrate": "Bring the database up to date.",
        "backup": "Write the whole database to a file.",
        "restore": "Put a backup into an empty database.",
    },
    "iostrata_server.cli.diagnose": {"diagnose": "Watch a running stack, and say where its time goes."},
    "iostrata_server.cli.incidents": {"incidents": "List the stalls and slow spells that hosts have recorded."},
    "iostrata_server.cli.runs": {
        "templates": "List the ready run definitions.",
        "run": "Launch a template or a run file, and wait for its result.",
        "resume": "Run the trials that a stopped run did not reach.",
        "add-rounds": "Add rounds to a run that has too little evidence.",
    },
    "iostrata_server.cli.tune": {"tune": "Search for better settings on a run's stack."},
    "iostrata_server.cli.fleet": {
        "label": "Give hosts a label, which makes them a group.",
        "schedule": "Repeat a run by a cron line.",
        "notify": "Say where notices go.",
    },
    "iostrata_server.cli.history": {
        "list": "List runs, newest first.",
        "show": "Print a run's result.",
        "pin": "Make a run the baseline of its definition.",
        "cancel": "Stop a run, and take its stack down.",
    },
    "iostrata_server.cli.review": {
        "compare": "Compare runs with a base.",
        "share": "Make a link that opens with no account.",
        "export": "Write a run as Markdown, CSV, JSON, HTML or a bundle.",
    },
    "iostrata_server.cli.importing": {"import": "Store results as a run, or fio jobs as workloads."},
    "iostrata_server.cli.size": {"size": "Say how many volumes a load needs, in each layout."},
    "iostrata_server.cli.inspect": {"inspect": "Show what a file of fio or iostat output holds."},
}

app = lazy_app(COMMANDS, "Measures what each layer of a storage stack costs.")


@app.callback()
def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # µs, in an ASCII locale
