# make mutations [ONLY="NAME..."]   removes each rule from a scratch copy; its test must then fail
# make lint-patterns                checks that each mutation and injected bug matches the source

# Runs a package of lua-free-tests/ as a program.
TEST_PYTHON = PYTHONPATH=lua-free-tests:scripts $(PYTHON)

.PHONY: mutations lint-patterns
mutations: lint-patterns
	@scripts/deps build run test
	@$(TEST_PYTHON) -m mutations $(ONLY)

lint-patterns:
	@$(TEST_PYTHON) -m mutations.lint
