# See docs/fuzzing.md.

.PHONY: fuzz fuzzer

FUZZ_TARGETS ?=
FUZZ_MINUTES ?= 20
FUZZ_CORPUS ?= build/fuzz/corpus

fuzzer:
	@scripts/install-packages build python fuzz
	@cmake -S . -B build/fuzz -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
	  -DCMAKE_CXX_COMPILER=$(call llvm,clang++) -DOPSCOPE_FUZZ=ON -DOPSCOPE_HELPERS=OFF
	@cmake --build build/fuzz -j $(JOBS) --target fuzzer

fuzz: fuzzer
	@PYTHONPATH=. python3 tests/fuzz/run.py build/fuzz/fuzzer $(FUZZ_TARGETS) \
	  --minutes $(FUZZ_MINUTES) --folder $(FUZZ_CORPUS) --jobs $(JOBS)
