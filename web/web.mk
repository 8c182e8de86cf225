# The page's own checks. CMake bundles the page, and installs web/node_modules on the way.

.PHONY: page-tests page-lint page-format bench-serve

test: page-tests
lint: page-lint
format: page-format

page-tests: checked-program
	@scripts/install-packages browser
	cd web && npm test --silent

page-lint: checked-program
	cd web && npm run check --silent

page-format: checked-program
	cd web && npm run format --silent

bench-serve: all $(VENV)/bench.installed
	@scripts/install-packages browser
	$(PYTHON) -m bench.serve
