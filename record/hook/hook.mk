# The hook: a library that is loaded into other people's programs. It links only the C library, and
# never has a sanitizer, whose runtime those programs lack.

HOOK_SOURCES := $(wildcard record/hook/*.c record/hook/*/*.c)
HOOK_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(HOOK_SOURCES))
HOOK_CFLAGS = $(filter-out -fsanitize% -fno-sanitize%,$(CFLAGS)) -fPIC -fvisibility=hidden
# The Vulkan loader unloads a layer with its last instance, but the ring must outlive that.
HOOK_LDFLAGS = $(filter-out -fsanitize%,$(LDFLAGS)) -shared -Wl,-z,nodelete,-z,defs
HOOK_FILES := $(BUILD)/hook/libfenceline-hook.so
HOOK_MANIFESTS := $(BUILD)/hook/vulkan/implicit_layer.d
HOOK_FILES += $(HOOK_MANIFESTS)/fenceline.json

.PHONY: hook
hook: $(HOOK_FILES)

$(HOOK_OBJECTS): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(WARNINGS) $(CPPFLAGS) $(HOOK_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/hook/libfenceline-hook.so: $(HOOK_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(HOOK_CFLAGS) $(HOOK_LDFLAGS) -o $@ $^ -ldl -pthread

# The loader takes a relative path from the manifest's folder, so the hook's folder can be moved.
# $(call write_manifest,SUFFIX,LIBRARY): each word size needs a layer name of its own.
write_manifest = mkdir -p $(@D) && sed 's|@SUFFIX@|$(1)|; s|@LIBRARY@|../../$(2)|' $< >$@

$(HOOK_MANIFESTS)/fenceline.json: record/hook/vulkan/manifest.json.in
	$(call write_manifest,,libfenceline-hook.so)

-include $(HOOK_OBJECTS:.o=.d)
