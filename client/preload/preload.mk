# The libraries that `tracectl record` preloads, one for each folder here. Programs never link them,
# so they are not beside those that they do.
PRELOAD_NAMES := tracedd/libtracedd-malloc.so tracedd/libtracedd-functions.so
PRELOADS := $(PRELOAD_NAMES:%=$(BUILD)/lib/%)
INSTALLED += $(PRELOAD_NAMES:%=$(LIB_FOLDER)/%)

# A sanitizer's checks would run inside its own start-up, which allocates.
unsanitized = $(filter-out -fsanitize% -fno-sanitize%,$(1))
preload_objects = $(patsubst %.c,$(BUILD)/preload/%.o,$(wildcard client/preload/*.c $(1)))

# No builtins: the compiler must not reason about the allocator that this defines.
# No fortifying: it would rename the longjmp() that this defines.
$(BUILD)/preload/%.o: %.c $(BUILD)/flags | packages
	$(call step,CC) $(CC) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(call unsanitized,$(CFLAGS)) $(LIB_FLAGS) \
		-fno-builtin-malloc -fno-builtin-calloc -U_FORTIFY_SOURCE -fasynchronous-unwind-tables \
		-MD -MP -c -o $@ $<

$(BUILD)/lib/tracedd/libtracedd-functions.so: $(call preload_objects,client/preload/functions/*.c shm/patterns.c shm/socket.c)
$(BUILD)/lib/tracedd/libtracedd-malloc.so: $(call preload_objects,client/preload/malloc/*.c)
$(BUILD)/lib/tracedd/libtracedd-malloc.so: private UNWINDER = $(shell $(PKG_CONFIG) --libs libunwind)

# libunwind has its own _Unwind_ functions. libgcc_s comes first, so that exceptions stay with it.
$(PRELOADS): $(BUILD)/lib/libtracedd.so $(BUILD)/sources
	$(call step,LINK) $(CC) $(call unsanitized,$(CFLAGS) $(LDFLAGS)) -shared -o $@ $(filter %.o,$^) \
		-Wl,-z,now,-z,nodelete,-rpath,'$$ORIGIN/..',--no-as-needed -L$(BUILD)/lib -ltracedd \
		-l:libgcc_s.so.1 $(UNWINDER)

$(BUILD)/lib-folder: FORCE
	$(call remember,$(LIB_FOLDER))

$(BUILD)/obj/client/tracectl/preload.o: $(BUILD)/lib-folder
BASE_FLAGS += -DTRACEDD_LIB_FOLDER='"$(LIB_FOLDER)"'

.PHONY: install-preload
all: $(PRELOADS)
install: install-preload
install-preload: all
	umask 022 && install -D -m 644 -t $(root)/$(LIB_FOLDER)/tracedd $(PRELOADS)
