PYTHON ?= python3
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
# The folder that `make run` opens, and further arguments for `make run` or `make bench`.
DIR ?= .
ARGS ?=

.PHONY: run demo test bench lint format pins screenshots snapshots

run: .venv/local.installed
	@$(BIN)/zhiling "$(DIR)" $(ARGS)

demo: .venv/local.installed
	@$(BIN)/zhiling demo

# Root then runs the shell's tests again, as an ordinary user on a cluster would.
test: lint
	LC_ALL=C.UTF-8 $(BIN)/pytest -q -n 4 --dist worksteal
	LC_ALL=C.UTF-8 $(BIN)/python -m tests.support.unprivileged -q -n 4 --dist worksteal --trace-host=rhel8 tests/shell

bench: .venv/dev.installed
	@$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev.installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Run it after changing a screen on purpose, and read the diff.
snapshots: .venv/dev.installed
	RENEW_SNAPSHOTS=1 LC_ALL=C.UTF-8 $(BIN)/pytest -q -n 2 tests/ui/test_snapshots.py

# Needs fontconfig and a Chinese font.
screenshots: .venv/dev.installed
	ZHILING_LANG=en $(BIN)/python docs/screenshot.py docs/screenshot.png
	ZHILING_LANG=zh $(BIN)/python docs/screenshot.py docs/screenshot.zh.png

# Run it after changing the dependencies in pyproject.toml. It fails if RHEL 8 would need a compiler.
pins: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --all-extras --python-version 3.11 --no-header --no-annotate \
		pyproject.toml -o constraints.txt
	$(BIN)/uv pip compile --quiet --all-extras --python-version 3.11 --python-platform x86_64-manylinux_2_28 \
		--only-binary :all: -c constraints.txt pyproject.toml >/dev/null

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Zhiling needs Python 3.11 or newer: make PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt uv

# uv installs in a fifth of pip's time. It is given pip's mirror, if there is one.
MIRROR = $(or $(PIP_INDEX_URL),$(shell $(BIN)/pip config get global.index-url 2>/dev/null))
.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing into .venv"
	@$(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python $(MIRROR:%=--default-index %) \
		-c constraints.txt -e '.[local,$*]'
	@touch $@
