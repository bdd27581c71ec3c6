# Each target makes its own virtual environment, with Python 3.11, 3.12 or 3.13.
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11 python; do \
	$$p -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null \
	&& echo $$p && break; done)
# `make test EXTRAS=dev,local` adds torch, and the tests on a real model.
EXTRAS ?= dev
OPENAI3 := openai==3.76.1
PYDANTIC_AI := pydantic-ai-slim[openai]==2.85.0
UV := .venv-uv/bin/uv
# There is a test process for each core already.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=1
# uv compiles nothing at install, so with this set every process would compile the SDKs again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-openai3 test-agent lint

demo: .venv-demo/installed
	@.venv-demo/bin/listbias run demo

test: .venv-test/installed-$(EXTRAS)
	$(ONE_THREAD) .venv-test/bin/pytest --numprocesses auto --dist worksteal

# guardrails-ai holds the environment at openai 2, so openai 3 goes before it on the path.
test-openai3: .venv-test/installed-$(EXTRAS) .venv-openai3/installed
	$(ONE_THREAD) PYTHONPATH=$(CURDIR)/.venv-openai3 EXPECTED_OPENAI=3 \
		.venv-test/bin/pytest tests/harness/test_sdks.py

# A real agent goes through the proxy, from an environment that has no listbias.
test-agent: .venv-test/installed-$(EXTRAS) .venv-agent/installed
	$(ONE_THREAD) AGENT_PYTHON=$(CURDIR)/.venv-agent/bin/python \
		.venv-test/bin/pytest tests/proxy/test_agent.py

lint: .venv-test/installed-$(EXTRAS)
	.venv-test/bin/ruff check
	.venv-test/bin/ruff format --check
	.venv-test/bin/lint-imports --no-logo
	.venv-test/bin/mypy

$(UV):
	@test -n "$(PYTHON)" || { echo "listbias needs Python 3.11, 3.12 or 3.13 on the PATH."; exit 2; }
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/python -m pip install --quiet uv

# uv reads none of pip's settings, so a folder of local wheels is passed on.
define install
	$(UV) venv --quiet --allow-existing --python .venv-uv/bin/python $(@D)
	$(UV) pip install --quiet --python $(@D) --constraint constraints.txt \
		$(addprefix --find-links=,$(PIP_FIND_LINKS)) --editable '$(1)'
	@touch $@
endef

.venv-demo/installed: pyproject.toml constraints.txt | $(UV)
	$(call install,.)

.venv-test/installed-$(EXTRAS): pyproject.toml constraints.txt | $(UV)
	$(call install,.[$(EXTRAS)])

.venv-openai3/installed: Makefile | $(UV)
	$(UV) pip install --quiet --python .venv-uv --target $(@D) --no-deps $(OPENAI3)
	@touch $@

.venv-agent/installed: Makefile | $(UV)
	$(UV) venv --quiet --allow-existing --python .venv-uv/bin/python $(@D)
	$(UV) pip install --quiet --python $(@D) $(addprefix --find-links=,$(PIP_FIND_LINKS)) \
		'$(PYDANTIC_AI)' $(OPENAI3)
	@touch $@
