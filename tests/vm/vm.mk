# Tests on real kernels in QEMU. Included by tests/tests.mk.

.PHONY: test-vm demo-log

VM_PROGRAMS = $(BUILD)/tests/gpu_load $(BUILD)/tests/frame_scene

$(VM_PROGRAMS): $(BUILD)/tests/%: tests/vm/%.c tests/vm/module/interface.h $(BUILD)/librecord.a \
		$(BUILD)/libformat.a
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter-out %.h,$^)

# It needs libdrm's headers, and none of its code.
$(BUILD)/tests/flip_client: tests/vm/flip_client.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $<

test-vm: all $(VM_PROGRAMS) $(BUILD)/tests/flip_client
	@FENCELINE_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/run.py --vm $(TESTS)

demo-log: $(BUILD)/fenceline-record $(VM_PROGRAMS)
	@FENCELINE_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -m vm.make_demo_log
