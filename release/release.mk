# The wheel that users install, and the checks of each way to install.

.PHONY: wheel wheel-tests install-tests

wheel: $(VENV)/release.installed
	@scripts/install-packages build
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(PYTHON) release/build_wheel.py

wheel-tests: wheel checked-build onednn $(VENV)/tests.installed $(VENV)/release.installed
	@scripts/install-packages browser
	$(PYTHON) -m pytest -q tests/install/test_wheel.py

# Each compiles the whole program once more.
install-tests: $(VENV)/tests.installed
	@scripts/install-packages build
	$(PYTHON) -m pytest -q tests/install/test_from_source.py
