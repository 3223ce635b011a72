"""Commands for the dashboard's own machine. Their imports are slow, so each waits until it is needed."""

import logging
import sys
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

import typer

from iostrata_server.local.instance import Instance
from iostrata_spec.locations import default_data_dir

commands = typer.Typer()

LISTENING_REDIS_PORT = 16379

DataDir = Annotated[Path | None, typer.Option(help="Where it keeps its data. Also IOSTRATA_DATA_DIR.")]


@commands.command()
def up(
    port: Annotated[int, typer.Option(min=1, max=65535, envvar="IOSTRATA_PORT")] = 8640,
    listen: Annotated[bool, typer.Option("--listen", help="Open the API and Redis to other hosts.")] = False,
    address: Annotated[str | None, typer.Option(help="Listen on this address alone.")] = None,
    redis_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help=f"With --listen, {LISTENING_REDIS_PORT}; otherwise any.")
    ] = None,
    worker: Annotated[bool, typer.Option(help="Run a worker on this machine.")] = True,
    data_dir: DataDir = None,
    database_url: Annotated[str | None, typer.Option(envvar="IOSTRATA_DATABASE_URL", help="Use this Postgres.")] = None,
    redis_url: Annotated[str | None, typer.Option(envvar="IOSTRATA_REDIS_URL", help="Use this Redis.")] = None,
) -> None:
    """Start Postgres, Redis, the dashboard and a local worker, until interrupted."""
    from iostrata_server.local import up as local
    from iostrata_server.local.children import StartError

    try:
        bound = str(ip_address(address or ("0.0.0.0" if listen else "127.0.0.1")))
    except ValueError:
        raise typer.BadParameter("Give an IP address of this machine.", param_hint="--address") from None
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    options = local.Options(
        data_dir=(data_dir or default_data_dir()).absolute(),
        address=bound,
        port=port,
        redis_port=redis_port or (LISTENING_REDIS_PORT if listen or address else None),
        worker=worker,
        database_url=database_url,
        redis_url=redis_url,
    )
    try:
        local.up(options)
    except StartError as error:
        sys.exit(f"iostrata: {error}")


@commands.command()
def link(
    reset_password: Annotated[bool, typer.Option("--reset-password", help="Also forget the admin's password.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Print a single-use link that signs the first admin in."""
    from iostrata_server.accounts import tokens
    from iostrata_server.database import connect, open_session

    instance = Instance.load(data_dir or default_data_dir())
    if instance is None:
        sys.exit(
            f"iostrata: No dashboard is running on {data_dir or default_data_dir()}. Start one with `iostrata up`."
        )
    with open_session(connect(instance.database_url)) as session, session.begin():
        admin = tokens.first_admin(session)
        if reset_password:
            admin.password_hash = None
        print(tokens.sign_in_link(session, admin, instance.public_url))
