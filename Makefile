PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
PROJECT := __import__("tomllib").load(open("pyproject.toml", "rb"))
BUILD_REQUIRES := print(*$(PROJECT)["build-system"]["requires"], sep="\n")
CUDA_REQUIRES := print(*$(PROJECT)["project"]["optional-dependencies"]["cuda"], sep="\n")

.PHONY: demo test docs lint build clean cuda test-gpu bench-gpu

# Train on generated data, and show that every backend gives the reference's bytes.
demo: build
	@$(BIN)/bonsai demo

# The gate and all other tests. `make test ARGS=tests/test_params.py` runs some.
test: build
	$(BIN)/python -m pytest -n auto $(ARGS)

# The site, in build/site. A broken link or a failing example of the guide fails the build.
docs: build
	$(BIN)/python -m tools.docs.parameters
	$(BIN)/python -m mkdocs build --strict

# CuPy and NVRTC. With them `make test` also compiles the CUDA kernels, which needs no card.
cuda: $(VENV)/.cuda

# All that only a card can show. It fails where there is none.
test-gpu: build cuda
	$(BIN)/python -m pytest conformance --backend bonsai.fast.cuda --effort long -x
	$(BIN)/python -m pytest tests/cuda
	for tool in memcheck racecheck; do \
		compute-sanitizer --tool $$tool --error-exitcode 1 --report-api-errors no \
			$(BIN)/python -m pytest tests/cuda/test_sizes.py tests/cuda/test_device_input.py tests/cuda/test_sparse.py \
			-k "not emulated" || exit 1; \
	done

bench-gpu: build cuda
	$(BIN)/python benchmarks/compare.py gpu --threads $$(nproc) $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy tools

# Compile again if a source of the extensions has changed.
build: $(INSTALLED)
	@$(BIN)/python tools/freshness.py || $(BIN)/python setup.py --quiet build_ext --inplace

clean:
	rm -rf $(INSTALLED) build dist src/*.egg-info
	find fast -name '*.so' -delete

$(INSTALLED): pyproject.toml
	@command -v $(PYTHON) >/dev/null || { \
		echo "bonsai needs Python 3.11 or later, and $(PYTHON) is missing."; \
		echo "Install it: \`apt install python3-venv python3-dev\`, or set PYTHON to yours."; \
		exit 1; } >&2
	@$(PYTHON) tools/prerequisites.py
	@echo "Setting up $(VENV) and compiling bonsai, which takes a minute or two."
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -c '$(BUILD_REQUIRES)' > $(VENV)/build-requirements.txt
	@$(BIN)/pip install --quiet --disable-pip-version-check -r $(VENV)/build-requirements.txt
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-build-isolation -e '.[test,dev,docs]'
	@touch $@

$(VENV)/.cuda: $(INSTALLED)
	@$(BIN)/python -c '$(CUDA_REQUIRES)' > $(VENV)/cuda-requirements.txt
	$(BIN)/pip install --quiet --disable-pip-version-check -r $(VENV)/cuda-requirements.txt
	@touch $@
