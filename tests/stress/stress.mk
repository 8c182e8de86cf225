# Runs that are too long for `make test`. Both need only Python's standard library.

SOAK_SECONDS ?= 300

.PHONY: soak races

soak: all system-python
	python3 -m tests.stress.soak build/opscope --seconds $(SOAK_SECONDS)

races:
	@scripts/install-packages build python
	@cmake -S . -B build/races -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
	  -DCMAKE_CXX_FLAGS="-fsanitize=thread -g1"
	@cmake --build build/races -j $(JOBS) --target opscope
	python3 -m tests.stress.races build/races/opscope
