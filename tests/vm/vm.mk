# Tests on real kernels in QEMU. Included by tests/tests.mk.

.PHONY: test-vm demo-log

$(BUILD)/tests/gpu_load: tests/vm/gpu_load.c tests/vm/module/interface.h record/source.h
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $<

test-vm: all $(BUILD)/tests/gpu_load
	@FENCELINE_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/run.py --vm $(TESTS)

demo-log: $(BUILD)/fenceline-record $(BUILD)/tests/gpu_load
	@FENCELINE_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -m vm.make_demo_log
