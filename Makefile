PYTHON ?= python3
BIN := .venv/bin
INTEROP := .venv-interop/bin
LOWEST := .venv-lowest/bin
BUILD_INPUTS := pyproject.toml setup.py $(wildcard tfrtool/kernel/c/*)

.PHONY: demo test test-slow test-twin interop lint sanitize packaging lowest bench latency fuzz proto clean

demo: .venv/installed-demo
	rm -rf build/demo
	$(BIN)/tfrtool create sample_data/images sample_data/labels.txt build/demo/out.tfrecords
	$(BIN)/tfrtool inspect build/demo/out.tfrecords
	$(BIN)/tfrtool parse build/demo/out.tfrecords --schema sample_data/schema.json --limit 5 --format table
	$(BIN)/tfrtool slice build/demo/out.tfrecords --range 0:10 -o build/demo/head.tfrecords
	$(BIN)/tfrtool iterate build/demo/out.tfrecords --schema sample_data/schema.json --batch 16 --shuffle 1000 --repeat 2

# These start servers and clusters, kill processes, or run the manual's examples.
SLOW := tests/remote tests/safety tests/test_docs.py
PYTEST := $(BIN)/pytest -q -n auto --dist worksteal

test: .venv/installed-test
	$(PYTEST) $(SLOW:%=--ignore=%)

test-slow: .venv/installed-test
	$(PYTEST) $(SLOW)

# Both of the above, on the Python twin of the C kernel.
test-twin: .venv/installed-test
	TFRTOOL_KERNEL=python $(PYTEST)

interop: .venv-interop/installed
	$(INTEROP)/pytest -q tests/interop tests/compatibility/test_frameworks.py

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The kernel's tests again, on a build with AddressSanitizer and UBSan.
sanitize: .venv/installed-test
	.ci/sanitize $(BIN)/python

packaging: .venv/installed-test
	$(BIN)/pytest -q tests/packaging

# The tests on the oldest dependencies that setup.py and pyproject.toml allow. PYTHON should be 3.11.
lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	$(LOWEST)/pip install -q uv
	$(LOWEST)/uv pip install -q -p .venv-lowest --resolution lowest-direct -e '.[parquet,heic,remote,cluster,proto]'
	$(LOWEST)/pip freeze --exclude-editable > .venv-lowest/pins.txt
	$(LOWEST)/uv pip install -q -p .venv-lowest -c .venv-lowest/pins.txt hypothesis 'moto[server]' pytest pytest-xdist
	$(LOWEST)/pytest -q -n auto

latency: .venv/installed-test
	$(BIN)/python -m benchmarks latency

bench: .venv-interop/installed
	$(INTEROP)/python -m benchmarks $(JOBS)
	$(if $(JOBS),,$(MAKE) latency)

FUZZ_SECONDS ?= 900
fuzz: .venv/installed-test
	fuzz/run.sh $(FUZZ_SECONDS)

proto: .venv/installed-test
	$(BIN)/python -m grpc_tools.protoc -Iproto --descriptor_set_out=tfrtool/kernel/messages.desc proto/*.proto

clean:
	rm -rf .venv .venv-free-threaded .venv-interop .venv-lowest build dist *.egg-info tfrtool/kernel/*.so

$(BIN)/python $(INTEROP)/python:
	$(PYTHON) -m venv $(@:/bin/python=)

.venv/installed-demo: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

# pip takes minutes to match the versions that moto and s3fs need, so uv goes first.
EXTRAS_test := test,parquet,heic,remote,cluster,proto
EXTRAS_lint := lint
.venv/installed-%: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install -q uv
	$(BIN)/uv pip install -q -p .venv -e '.[$(EXTRAS_$*)]' || $(BIN)/pip install -q -e '.[$(EXTRAS_$*)]'
	touch $@

.venv-interop/installed: $(BUILD_INPUTS) | $(INTEROP)/python
	$(INTEROP)/pip install -q -e '.[interop]'
	touch $@
