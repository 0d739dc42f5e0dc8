# A long run of the flight recorder. Included by tests/tests.mk.

.PHONY: soak

SOAK_SECONDS ?= 600

soak: all
	@FENCELINE_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -m soak.soak $(SOAK_SECONDS)
