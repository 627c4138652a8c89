PYTHON ?= python3
VENV := $(CURDIR)/.venv
COLLECTIONS := $(VENV)/collections
PACKAGE := ansible_collections.kubeready.core.plugins

export PATH := $(VENV)/bin:$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(COLLECTIONS)
export ANSIBLE_HOME := $(VENV)/ansible-home
# Without cached bytecode, each of several hundred Ansible runs would compile Ansible again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-unit test-nodes lint demo bench soak test-matrix dist clean

test: lint
	$(VENV)/bin/pytest

test-unit: $(VENV)/ready
	$(VENV)/bin/pytest tests/unit

test-nodes: $(VENV)/ready
	$(VENV)/bin/python -m tests.lab $(VENV)/bin/pytest -n0 tests/nodes $(if $(ONLY),-k "$(ONLY)")

lint: $(VENV)/ready
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	MYPYPATH=$(COLLECTIONS) $(VENV)/bin/mypy -p $(PACKAGE)
	PYTHONPATH=$(COLLECTIONS) $(VENV)/bin/lint-imports
	$(VENV)/bin/ansible-lint --offline </dev/null

demo: $(VENV)/ready
	$(VENV)/bin/python -m tests.demo

bench: $(VENV)/ready
	$(VENV)/bin/python -m tests.benchmarks $(ONLY)

soak: $(VENV)/ready
	$(VENV)/bin/python -m tests.soak $(SEED)

test-matrix: $(VENV)/ready
	$(VENV)/bin/python -m tests.matrix $(ONLY)

dist: export REPOSITORY := $(REPOSITORY)
dist: $(VENV)/ready
	$(VENV)/bin/python -m tests.dist dist

clean:
	rm -rf $(VENV) dist

$(VENV)/ready: tests/requirements.txt requirements.txt
	$(PYTHON) -m venv --clear $(VENV)
	$(VENV)/bin/pip install --quiet uv==0.14.0
	$(VENV)/bin/uv pip install --quiet --python $(VENV)/bin/python -r tests/requirements.txt
	mkdir -p $(COLLECTIONS)/ansible_collections/kubeready
	ln -s ../../../.. $(COLLECTIONS)/ansible_collections/kubeready/core
	touch $@
