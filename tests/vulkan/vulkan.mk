# The layer that stands in for GPUs that the tests do not have. The client is in tests/programs.

ODD_GPU := $(BUILD)/tests/libodd_gpu.so

$(ODD_GPU): tests/vulkan/odd_gpu.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(WARNINGS) $(CPPFLAGS) $(filter-out -fsanitize%,$(CFLAGS) $(LDFLAGS)) \
		-fPIC -shared -Wl,-Bsymbolic -o $@ $<

$(BUILD)/tests/vulkan_client: | $(ODD_GPU)
