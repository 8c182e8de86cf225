# The CUDA tracer's slower checks. `make test` runs its ordinary tests.

.PHONY: tracer-races tracer-driver bench-nvtx

# The same tests, with the library and the traced programs built for ThreadSanitizer.
tracer-races: checked-program $(VENV)/tests.installed
	@cmake -S . -B build/races -G Ninja --log-level=WARNING -DCMAKE_CXX_FLAGS="-fsanitize=thread -g1"
	@cmake --build build/races -j $(JOBS) --target opscope-tracer
	cp $(CHECKED)/opscope build/races/
	OPSCOPE=build/races/opscope $(PYTHON) -m pytest -q tests/test_tracer.py -k "not exports"

# NVIDIA's own driver library and CUPTI, as far as they go without a GPU. It needs micromamba.
tracer-driver: checked-program $(VENV)/tests.installed
	@test -d build/nvidia-driver || micromamba create -q -y -p $(CURDIR)/build/nvidia-driver \
	  --no-deps -c conda-forge cuda-compat-impl=595.45.04 cuda-cupti=13.2.23
	NVIDIA_PREFIX=build/nvidia-driver $(PYTHON) -m pytest -q tests/test_tracer.py -k real_driver

bench-nvtx: all system-python
	python3 -m bench.nvtx
