# A stand-in for NVIDIA's library, which tests/cli/test_sensors_nvidia.py puts on the search path.

$(BUILD)/tests/nvml/libnvidia-ml.so.1: tests/nvml/standin.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(WARNINGS) -Wno-missing-prototypes $(CPPFLAGS) \
		$(filter-out -fsanitize%,$(CFLAGS) $(LDFLAGS)) -shared -fPIC -o $@ $<

test-programs: $(BUILD)/tests/nvml/libnvidia-ml.so.1
