# Lint for Python. Included by tests/tests.mk.

FLAKE8 ?= flake8
MYPY ?= mypy

PYTHON_FILES = $(filter-out $(shell grep '\.py$$' tests/python/exempt.txt),\
	$(sort $(shell find .ci .packaging analyze docs format record schemas tests -name '*.py')))
TYPED_PYTHON_FILES = $(filter-out tests/%,$(PYTHON_FILES))

.PHONY: lint-python

# With --follow-imports=silent, mypy reports nothing in an exempt file that a checked one imports.
lint-python:
	@$(FLAKE8) --max-line-length 120 $(PYTHON_FILES)
	@$(if $(TYPED_PYTHON_FILES),$(MYPY) --strict --follow-imports=silent --no-error-summary \
		--cache-dir $(BUILD)/lint/mypy $(TYPED_PYTHON_FILES))
