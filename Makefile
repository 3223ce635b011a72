BIN := .venv/bin
BUNDLED := backend/iostrata_server/bundled
WORKER_SOURCES := worker/pyproject.toml worker/requirements.lock $(shell find worker/iostrata_spec worker/iostrata_worker -name '*.py')
UI_SOURCES := $(shell find docs frontend -path frontend/node_modules -prune -o -type f -print)

.PHONY: run setup dist test lint lint-python lint-frontend test-frontend format api-types lab lab-image
.PHONY: test-lab test-lab-full lab-parts recordings setup-ci screenshots bench

# Two apts or two pips cannot run at once, so only the targets that are given to this run side by side.
SIDE_BY_SIDE = $(MAKE) --no-print-directory --jobs 2 --output-sync PARALLEL=1
ifndef PARALLEL
.NOTPARALLEL:
endif

run: setup
	@exec $(BIN)/iostrata up $(ARGS)

setup: packages-run .venv/installed $(BUNDLED)/ui/report/report.js $(BUNDLED)/wheels/built

dist: setup
	$(BIN)/hatchling build --target wheel
	cp $(BUNDLED)/wheels/iostrata_worker-*.whl dist/
	$(BIN)/python -m iostrata_server.hosts.diagnose_file dist

test: setup packages-test .venv/installed-test
	@# The tests start many processes, and PYTHONDONTWRITEBYTECODE would make each compile the sources anew.
	@$(BIN)/python -m compileall -q backend/iostrata_server worker/iostrata_spec worker/iostrata_worker
	@$(SIDE_BY_SIDE) lint-python lint-frontend test-frontend
	@# More processes than cores, since the tests spend much of their time waiting for servers and fio.
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: .venv/installed-test frontend/node_modules/installed
	@$(SIDE_BY_SIDE) lint-python lint-frontend

lint-python:
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lint-frontend:
	cd frontend && npm run lint
	$(BIN)/python -m iostrata_server.openapi | (cd frontend && npm run --silent api-types) | diff - frontend/src/api/schema.gen.ts \
		|| { echo "The API has changed. Run: make api-types"; exit 1; }

test-frontend:
	cd frontend && npm test

format: .venv/installed-test frontend/node_modules/installed
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	cd frontend && npm run format

api-types: .venv/installed frontend/node_modules/installed
	$(BIN)/python -m iostrata_server.openapi | (cd frontend && npm run --silent api-types) > frontend/src/api/schema.gen.ts

lab: setup packages-lab
	@exec $(BIN)/python -m e2e.lab

lab-image: $(BUNDLED)/wheels/built
	@$(BIN)/python -m e2e.lab.image

setup-ci: packages-run packages-test packages-lab
	@$(SIDE_BY_SIDE) lab-image $(BUNDLED)/ui/report/report.js .venv/installed-test

test-lab: setup packages-test packages-lab .venv/installed-test
	$(BIN)/pytest e2e/lab_tests -m "not full" --verbose $(ARGS)

lab-parts:
	@python3 -m e2e.lab.parts

# One after another, so that each part's guest has both cores. With no PART, all of them.
test-lab-full: setup packages-test packages-lab packages-full .venv/installed-test
	@status=0; for part in $(or $(PART),$$(python3 -m e2e.lab.parts)); do \
		files=$$(python3 -m e2e.lab.parts $$part) && $(BIN)/pytest $$files --verbose $(ARGS) || status=1; \
	done; exit $$status

recordings: setup packages-test packages-lab packages-full .venv/installed-test
	$(BIN)/pytest e2e/replayed_tests --record --verbose $(ARGS)

screenshots: setup packages-test packages-lab .venv/installed-test
	$(BIN)/python -m e2e.screenshots $(ARGS)

bench: setup packages-test packages-bench .venv/installed-test .venv/rivals/installed
	$(BIN)/python -m e2e.bench $(ARGS)

packages-%:
	@bash .ci/install-packages $*

.venv/installed: requirements.lock pyproject.toml | packages-run
	@echo "Installing Python packages into .venv"
	@test -x $(BIN)/pip || python3 -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.lock
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation --editable .
	@touch $@

.venv/installed-test: requirements-test.lock .venv/installed
	@echo "Installing the test tools into .venv"
	@$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements-test.lock
	@touch $@

.venv/rivals/installed: requirements-rivals.lock | .venv/installed
	@echo "Installing bench-fio and jc into .venv/rivals"
	@python3 -m venv .venv/rivals
	@.venv/rivals/bin/pip install --quiet --disable-pip-version-check --requirement requirements-rivals.lock
	@touch $@

frontend/node_modules/installed: frontend/package-lock.json | packages-run
	@echo "Installing npm packages into frontend/node_modules"
	@cd frontend && npm ci --loglevel=error --no-audit --no-fund
	@touch $@

$(BUNDLED)/ui/report/report.js: $(UI_SOURCES) frontend/node_modules/installed
	@echo "Building the pages"
	@cd frontend && npm run --silent build

$(BUNDLED)/wheels/built: $(WORKER_SOURCES) .venv/installed
	@$(BIN)/python backend/worker_wheels.py $(BUNDLED)/wheels
	@touch $@
