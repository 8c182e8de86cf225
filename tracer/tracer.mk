# The CUDA tracer's slower checks. `make test` runs its ordinary tests.

.PHONY: tracer-races bench-nvtx

# The same tests, with the library and the traced programs built for ThreadSanitizer.
tracer-races: all $(VENV)/tests.installed
	@cmake -S . -B build/races -G Ninja --log-level=WARNING -DCMAKE_CXX_FLAGS="-fsanitize=thread -g1"
	@cmake --build build/races -j $(JOBS) --target opscope-tracer
	cp build/opscope build/races/
	OPSCOPE=build/races/opscope $(PYTHON) -m pytest -q tests/test_tracer.py -k "not exports"

bench-nvtx: all
	python3 -m bench.nvtx
