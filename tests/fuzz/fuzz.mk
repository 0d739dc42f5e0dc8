# `make fuzz`, and the targets' place in the unit tests, which replay the committed cases.

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= $(notdir $(wildcard tests/fuzz/cases/*))
FUZZ_JOBS ?= $(shell nproc)
FUZZ_OBJECTS := $(call objects,$(wildcard tests/fuzz/*.c))

.PHONY: fuzz

fuzz:
	@.ci/install-packages build fuzz
	@$(MAKE) $(SUBMAKE_FLAGS) --silent CC=$(FUZZ_CC) BUILD=$(BUILD)/fuzz \
		CFLAGS='-O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link' $(BUILD)/fuzz/fuzzer
	@printf '%s\n' $(FUZZ_TARGETS) | \
		xargs -n 1 -P $(FUZZ_JOBS) sh tests/fuzz/run.sh $(BUILD)/fuzz $(FUZZ_SECONDS)

$(BUILD)/fuzzer: $(FUZZ_OBJECTS) $(BUILD)/libanalyze.a $(BUILD)/libparsers.a $(BUILD)/libformat.a
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(ANALYZE_LIBS) $(RECORD_LIBS)

# Of the recorder, only what parses is built.
$(BUILD)/libparsers.a: $(call objects,$(wildcard record/event_names/*.c) record/registers/spec.c \
	record/sensors/fdinfo.c record/sensors/gpu_metrics.c record/presents/reader.c \
	record/presents/translate.c $(filter record/unwind/%,$(RECORD_SOURCES)) \
	$(addprefix record/system/,cpus.c machine.c proc.c))

$(BUILD)/libsupport.a: $(filter %targets.o,$(FUZZ_OBJECTS))

$(FUZZ_OBJECTS): WARNINGS += -Wno-unused-parameter
$(FUZZ_OBJECTS) $(BUILD)/lint/tests/fuzz/targets.c.tidy: | $(GENERATED)

-include $(FUZZ_OBJECTS:.o=.d)
