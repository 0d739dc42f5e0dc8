# Benchmarks. BENCH="a b" chooses tests/bench/bench_a.py and bench_b.py; BENCH_FLAGS go to run.py.

.PHONY: bench

bench: all $(TEST_PROGRAMS)
	@.ci/install-packages bench
	@FENCELINE_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/bench/run.py $(BENCH_FLAGS) $(BENCH)
