# Every way to install, and the manual pages and completions. Included by the Makefile.

.PHONY: test-install

SHELL_FILES += $(wildcard .packaging/*.sh .packaging/completions/*.bash)

test-install: all
	@.ci/install-packages install
	@FENCELINE_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -m unittest -v \
		$(or $(TESTS),install.test_manuals install.test_packages)
