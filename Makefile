# Short verbs over CMake. Each installs the packages that it lacks, on Debian and Ubuntu.

PREFIX ?= /usr/local
VENV ?= build/venv
JOBS ?= $(shell nproc)

# pip leaves the frameworks' bytecode to their first import, which needs only part of it.
unexport PYTHONDONTWRITEBYTECODE
PYTHON = $(VENV)/bin/python
CHECKED = build/checked
CPP_FILES = $(shell find src tests tracer bench -name '*.cc' -o -name '*.h')
# For the shell to look up. Make would look before a recipe's first line has installed it.
llvm = $$(command -v $(1)-22 || echo $(1))

.PHONY: all demo test unit end-to-end lint format reference sanitize bench bench-more closed-loop install clean
.PHONY: checked-build checked-program test-setup

all:
	@scripts/install-packages build capture
	@cmake -S . -B build -G Ninja --log-level=WARNING -DOPSCOPE_HELPERS=ON
	@cmake --build build -j $(JOBS) --target opscope

# Without the helpers of `capture`, `tune` and `record --cuda`, which `make` adds.
demo:
	@scripts/install-packages build
	@test -f build/build.ninja || cmake -S . -B build -G Ninja --log-level=WARNING -DOPSCOPE_HELPERS=OFF
	@cmake --build build -j $(JOBS) --target opscope
	build/opscope examples/tensorflow-slow-input

test: test-setup unit end-to-end lint

# The slow parts of a first `make test`, side by side.
test-setup:
	@scripts/install-packages build capture unit python lint browser onednn
	@$(MAKE) --no-print-directory -j2 checked-program $(VENV)/tests.installed

# The tests run the very build that the wheel ships, from dependencies.txt. That takes micromamba;
# without it, they build on the system's libraries.
ifneq ($(shell command -v micromamba),)
TOOLCHAIN = --toolchain cmake/pinned.cmake
checked-build: build/dependencies/installed
endif

build/dependencies/installed: dependencies.txt
	rm -rf $(@D) $(CHECKED)
	micromamba create -q -y -p $(CURDIR)/$(@D) --override-channels -c conda-forge --file $<
	@touch $@

checked-build:
	@scripts/install-packages build capture unit
	@cmake -S . -B $(CHECKED) -G Ninja --log-level=WARNING --no-warn-unused-cli $(TOOLCHAIN) \
	  -DOPSCOPE_TESTS=ON \
	  -DOPSCOPE_WERROR=ON -DOPSCOPE_NVIDIA=ON

checked-program: checked-build
	@cmake --build $(CHECKED) -j $(JOBS) --target opscope

unit: checked-build
	@cmake --build $(CHECKED) -j $(JOBS) --target unit_tests
	$(CHECKED)/unit_tests --gtest_brief=1

end-to-end: checked-program $(VENV)/tests.installed
	$(PYTHON) -m pytest -q -n $(JOBS) --dist loadfile --ignore tests/install

# clang-tidy reads the system's headers, so it also shows that the code compiles against those.
lint: $(VENV)/tests.installed
	@scripts/install-packages build capture unit lint
	@$(call llvm,clang-format) --dry-run --Werror $(CPP_FILES)
	@# Whole folders at once, which is several times faster and shows every clash of local names.
	@cmake -S . -B build/lint -G Ninja --log-level=WARNING -DOPSCOPE_TESTS=ON \
	  -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
	@cmake --build build/lint --target generated_sources
	@sed -n 's|^ *"file": "\(.*\)",\{0,1\}$$|\1|p' build/lint/compile_commands.json | \
	  grep -v /generated/ | xargs -d '\n' -P $(JOBS) -n 1 \
	  $(call llvm,clang-tidy) -p build/lint --config-file=.clang-tidy --quiet
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy

format: $(VENV)/tests.installed
	@scripts/install-packages lint
	@$(call llvm,clang-format) -i $(CPP_FILES)
	$(PYTHON) -m ruff format

# What follows from the analyses' declarations. A test fails while either is out of date.
reference: checked-program $(VENV)/tests.installed
	$(CHECKED)/opscope reference >docs/tables.md
	$(CHECKED)/opscope reference --python >python/opscope/_analyses.py
	$(PYTHON) -m ruff format -q python/opscope/_analyses.py

sanitize:
	@scripts/install-packages build unit
	@cmake -S . -B build/sanitize -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
	  -DOPSCOPE_TESTS=ON -DOPSCOPE_WERROR=ON -DOPSCOPE_SANITIZE=ON
	@cmake --build build/sanitize -j $(JOBS) --target unit_tests
	build/sanitize/unit_tests --gtest_brief=1

bench: all $(VENV)/bench.installed
	@scripts/install-packages bench browser
	$(PYTHON) -m bench $(if $(PROFILES),--profiles $(PROFILES))

# The figures that stand with their subjects in the docs.
bench-more: all $(VENV)/bench.installed
	@scripts/install-packages bench
	$(PYTHON) -m bench.overhead
	$(PYTHON) -m bench.buckets
	$(PYTHON) -m bench.ranks
	$(PYTHON) -m bench.large_job
	$(PYTHON) -m bench.snapshot

closed-loop: all $(VENV)/bench.installed
	$(PYTHON) -m bench.closed_loop.trials
	$(PYTHON) -m bench.closed_loop.lines
	$(PYTHON) -m bench.closed_loop.memory
	$(PYTHON) -m bench.closed_loop.ranks

# For targets that need only Python's standard library.
.PHONY: system-python
system-python:
	@scripts/install-packages python

install: all
	cmake --install build --prefix $(PREFIX)

clean:
	rm -rf build dist

$(VENV)/%.installed: %/requirements.txt
	@scripts/install-packages python
	@echo "Installing $< into $(VENV)"
	@test -x $(PYTHON) || python3 -m venv $(VENV)
	@$(PYTHON) -m pip install -q --no-compile -r $<
	@touch $@

include tracer/tracer.mk
include web/web.mk
include tests/tune/tune.mk
include release/release.mk
include python/python.mk
include bench/perfetto.mk
include tests/stress/stress.mk
include tests/fuzz/fuzz.mk
