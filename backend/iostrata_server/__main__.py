from iostrata_server.cli import app

app(prog_name="iostrata")
