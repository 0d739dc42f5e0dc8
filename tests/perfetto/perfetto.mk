# Exports loaded in Perfetto's own trace processor, which needs Node and, once, micromamba.
# Included by tests/tests.mk.

.PHONY: test-perfetto

test-perfetto: $(BUILD)/fenceline
	@FENCELINE_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -m unittest -v \
		$(or $(TESTS),perfetto.test_processor)
