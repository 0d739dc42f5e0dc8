# A dataset read by Spark and DuckDB, which are not installed for you. Included by tests/tests.mk.

.PHONY: test-fleet

test-fleet: $(BUILD)/fenceline
	@FENCELINE_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -m unittest -v \
		$(or $(TESTS),fleet.test_engines)
