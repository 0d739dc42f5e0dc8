# The program through which tests/cli/test_unwind.py sees the unwinder. That test builds the others.

test-programs: $(BUILD)/tests/stepper

$(BUILD)/tests/stepper: $(BUILD)/obj/tests/unwind/stepper.o $(BUILD)/librecord.a $(BUILD)/libformat.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(RECORD_LIBS)

-include $(BUILD)/obj/tests/unwind/stepper.d
