# Each target makes its own virtual environment, with Python 3.11, 3.12 or 3.13.
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11 python; do \
	$$p -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null \
	&& echo $$p && break; done)
# `make test EXTRAS=dev,local` adds torch, and the tests on a real model.
EXTRAS ?= dev

.PHONY: demo test lint

demo: .venv-demo/installed
	@.venv-demo/bin/listbias run demo

test: .venv-test/installed-$(EXTRAS)
	.venv-test/bin/pytest

lint: .venv-test/installed-$(EXTRAS)
	.venv-test/bin/ruff check
	.venv-test/bin/ruff format --check
	.venv-test/bin/mypy

define install
	@test -n "$(PYTHON)" || { echo "listbias needs Python 3.11, 3.12 or 3.13 on the PATH."; exit 2; }
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --constraint constraints.txt --editable '$(1)'
	@touch $@
endef

.venv-demo/installed: pyproject.toml constraints.txt
	$(call install,.)

.venv-test/installed-$(EXTRAS): pyproject.toml constraints.txt
	$(call install,.[$(EXTRAS)])
