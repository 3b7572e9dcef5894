# The library that `tracectl record --heap` preloads. Programs never link it, so it is not beside
# those that they do.
PRELOAD_NAME := tracedd/libtracedd-malloc.so
PRELOAD := $(BUILD)/lib/$(PRELOAD_NAME)
PRELOAD_SOURCES := $(wildcard client/preload/*.c)
INSTALLED += $(LIB_FOLDER)/$(PRELOAD_NAME)

# A sanitizer's checks would run inside its own start-up, which allocates.
unsanitized = $(filter-out -fsanitize% -fno-sanitize%,$(1))

# No builtins: the compiler must not reason about the allocator that this defines.
$(BUILD)/preload/%.o: client/preload/%.c $(BUILD)/flags | packages
	$(call step,CC) $(CC) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(call unsanitized,$(CFLAGS)) $(LIB_FLAGS) \
		-fno-builtin-malloc -fno-builtin-calloc -fasynchronous-unwind-tables -MMD -MP -c -o $@ $<

# libunwind has its own _Unwind_ functions. libgcc_s comes first, so that exceptions stay with it.
$(PRELOAD): $(PRELOAD_SOURCES:client/%.c=$(BUILD)/%.o) $(BUILD)/lib/libtracedd.so $(BUILD)/sources
	$(call step,LINK) $(CC) $(call unsanitized,$(CFLAGS) $(LDFLAGS)) -shared -o $@ $(filter %.o,$^) \
		-Wl,-z,now,-z,nodelete,-rpath,'$$ORIGIN/..',--no-as-needed -L$(BUILD)/lib -ltracedd \
		-l:libgcc_s.so.1 $(shell $(PKG_CONFIG) --libs libunwind)

$(BUILD)/lib-folder: FORCE
	$(call remember,$(LIB_FOLDER))

$(BUILD)/obj/client/tracectl/preload.o: $(BUILD)/lib-folder
BASE_FLAGS += -DTRACEDD_LIB_FOLDER='"$(LIB_FOLDER)"'

.PHONY: install-preload
all: $(PRELOAD)
install: install-preload
install-preload: all
	umask 022 && install -D -m 644 $(PRELOAD) $(root)/$(LIB_FOLDER)/$(PRELOAD_NAME)
