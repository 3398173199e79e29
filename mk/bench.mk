# make bench [BASELINES=DIR] [OWN=1] [ROUNDS=3]   the headline figures
# make bench-wide [PARTS='drop routes ...']       everything else in docs/performance.md

.PHONY: bench bench-wide bench-deps
BENCH = PYTHONPATH=scripts $(PYTHON) -m bench $(if $(PORT),--port $(PORT)) $(BENCH_FLAGS)

bench-deps:
	@scripts/deps build run bench
	@$(MAKE) -j$(JOBS) all

bench: bench-deps
	@$(BENCH) $(if $(BASELINES),--baselines $(BASELINES)) $(if $(OWN),--own) \
		$(if $(ROUNDS),--rounds $(ROUNDS))

bench-wide: bench-deps
	@$(BENCH) --wide $(PARTS)
