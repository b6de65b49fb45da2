# Each target sets up .venv by itself. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder
SERVERS := iproute2 openssh-client openssh-server postgresql procps rsync
# TORCH_INDEX is the address of the index with torch's build for your GPU, if PyPI's does not suit.
TORCH := $(if $(TORCH_INDEX),$(PIP) --upgrade --index-url $(TORCH_INDEX) torch)

GPU_CHECK := -m tests.gpu.check $(if $(PRETEND),--pretend)
UNPACK := $(PYTHON) -m pip install --quiet --no-index --no-deps --no-compile --root-user-action ignore
WHEELS_FOR ?= --python-version 3.12
WHEELS := transformers huggingface_hub httpx2 httpcore2 truststore tokenizers kernels lazy-importer \
	tomlkit click hf-xet lightgbm narwhals pooch platformdirs protobuf pytest pluggy iniconfig

.PHONY: install demo docs test test-all gpu-test gpu-test-here wheels cluster-test lint

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/python tune/demo.py

# The commands and settings of docs/reference, from the code.
docs: .venv/.installed
	$(BIN)/python docs/generate.py

test: .venv/.spacy-installed
	$(PYTEST) -m 'not slow'

test-all: .venv/.spacy-installed
	$(PYTEST) --durations 40

# The GPU's tests and benchmarks, in .venv or, where there is only .whl, as gpu-test-here.
ifeq ($(wildcard .venv/.dev-installed .whl),.whl)
gpu-test: gpu-test-here
else
gpu-test: .venv/.dev-installed
	@$(BIN)/python $(GPU_CHECK)
endif

# With PYTHON's own packages under those of .whl. It needs no network, and leaves nothing installed.
gpu-test-here:
	@site=$$(mktemp -d) && trap 'rm -rf "$$site"' EXIT \
		&& $(if $(wildcard .whl/*.whl),$(UNPACK) --target "$$site" .whl/*.whl &&) \
		PYTHONPATH="$$site$${PYTHONPATH:+:$$PYTHONPATH}" $(PYTHON) $(GPU_CHECK)

# What a machine with its own torch and Lightning is likely to lack, or to have too old.
wheels:
	rm -rf .whl.draft
	$(PYTHON) -m pip download --quiet --no-deps --only-binary :all: --constraint constraints.txt \
		$(WHEELS_FOR) --dest .whl.draft $(WHEELS)
	rm -rf .whl && mv .whl.draft .whl

# As root on Debian or Ubuntu. It starts its own servers and nodes, and ends them.
cluster-test: .venv/.cluster-installed
	CLUSTER_TESTS=1 OMP_NUM_THREADS=1 $(BIN)/pytest tests/clusters

# The quick tests at the lowest versions that setup.cfg allows, in an environment of their own.
# pip installs torch, so that its configuration can choose the build. The tests' tools come last,
# as they have no bounds, and may raise no version.
LOWEST ?= .venv/lowest
.PHONY: lowest-test
lowest-test: $(LOWEST)/.installed
	PYTHONDONTWRITEBYTECODE= $(subst $(BIN),$(LOWEST)/bin,$(PYTEST)) -m 'not slow'

$(LOWEST)/.installed: setup.cfg
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --no-deps --no-compile uv torch==$$(sed -n 's/^ *torch>=//p' setup.cfg)
	$(LOWEST)/bin/uv pip install --python $(LOWEST) --resolution lowest-direct --editable .
	$(LOWEST)/bin/uv pip freeze --python $(LOWEST) --exclude-editable >$(LOWEST)/versions.txt
	$(LOWEST)/bin/uv pip install --python $(LOWEST) --overrides $(LOWEST)/versions.txt --editable '.[dev]'
	$(LOWEST)/bin/corefgrid install-spacy-model
	touch $@

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: setup.cfg constraints.txt | $(BIN)/python
	$(TORCH)
	$(PIP) --editable .
	touch $@

.venv/.dev-installed: setup.cfg constraints.txt | $(BIN)/python
	$(TORCH)
	$(PIP) --editable '.[dev]'
	touch .venv/.installed $@

.venv/.spacy-installed: .venv/.dev-installed
	$(BIN)/corefgrid install-spacy-model
	touch $@

.venv/.cluster-installed: .venv/.spacy-installed
	$(PIP) --editable '.[cluster]'
	dpkg -s $(SERVERS) >/dev/null 2>&1 || { apt-get update -qq && apt-get install -y -qq $(SERVERS); }
	command -v minio || test -x .venv/minio/bin/minio \
		|| micromamba create --yes --quiet --prefix $(CURDIR)/.venv/minio -c conda-forge minio-server
	touch $@
