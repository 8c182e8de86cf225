# The wheel that users install, and the checks of each way to install.

.PHONY: wheel wheel-tests install-tests

wheel: checked-program $(VENV)/release.installed
	$(PYTHON) release/build_wheel.py

wheel-tests: wheel onednn $(VENV)/tests.installed
	@scripts/install-packages browser
	$(PYTHON) -m pytest -q tests/install/test_wheel.py

# Each compiles the whole program once more.
install-tests: $(VENV)/tests.installed
	@scripts/install-packages build
	$(PYTHON) -m pytest -q tests/install/test_from_source.py
