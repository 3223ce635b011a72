from iostrata_worker.cli import app

app(prog_name="iostrata-worker")
