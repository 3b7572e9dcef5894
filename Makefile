# make             the daemon, tracectl and the libraries, under build/
# make lib         the libraries alone; they need only a C compiler, which may be a cross-compiler
# make install     into PREFIX (/usr/local), below DESTDIR if given; `make uninstall` undoes it
# make deb         Debian packages, under build/deb/
# make demo        record an example
# make test        run the tests
# make bench       measure; ROWS='span off' picks rows
# make fuzz        fuzz what reads untrusted input, each for FUZZ_SECONDS (60)
# make soak        mixed load with random faults, for SOAK_SECONDS (600)
# make check-model check-tsan   check the block hand-over with Spin and with ThreadSanitizer
# make clean
#
# deb, demo, test and bench first install the Debian packages that they miss. V=1 shows the commands.

VERSION := 0.1.0
SONAME := libtracedd.so.0

BUILD ?= build
PREFIX ?= /usr/local
# Below PREFIX.
LIB_FOLDER ?= lib
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
# The oldest compilers that build it. This clang also fuzzes, cross-compiles, formats and lints.
GCC_VERSION := 16
LLVM_VERSION := 22

# The compiler knows which binutils go with its target.
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
ifneq ($(filter default undefined,$(origin AR)),)
AR = $(shell $(CC) -print-prog-name=ar)
endif

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
PROTO_PACKAGES := glib-2.0 libprotobuf-c libisal zlib yajl
TRACECTL_PACKAGES := $(PROTO_PACKAGES) ncursesw libdw
DAEMON_PACKAGES := $(PROTO_PACKAGES) libsystemd liburing

C_STANDARD := -std=c23
CXX_STANDARD := -std=c++23
BASE_FLAGS = $(C_STANDARD) -D_GNU_SOURCE -DTRACEDD_VERSION='"$(VERSION)"' -I. -I$(BUILD)/gen -Iclient/include
# initial-exec: the other models may call malloc() on a thread's first event.
# No LTO: objcopy can hide symbols only in machine code, and any compiler can link that.
LIB_FLAGS := -fPIC -fvisibility=hidden -ffunction-sections -fno-plt -ftls-model=initial-exec -fno-lto
PACKAGE_FLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(DAEMON_PACKAGES) 2>/dev/null))

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
SCHEMAS := $(wildcard proto/*/*.proto)
GENERATED := $(SCHEMAS:%.proto=$(BUILD)/gen/%.pb-c.c)
LIB_SOURCES := $(wildcard client/lib/*.c) $(addprefix shm/,gap.c patterns.c region.c size.c socket.c writer.c)
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/pic/%.o)
CORE := $(BUILD)/core.a
PROGRAMS := $(BUILD)/bin/tracedd $(BUILD)/bin/tracectl
HEADERS := $(wildcard client/include/*.h)

quote = '$(subst ','\'',$(1))'

# $(call step,LABEL) starts a recipe: it makes the target's folder and says what is being done.
ifeq ($(V),1)
step = mkdir -p $(@D) &&
else
step = mkdir -p $(@D) && printf '  %-7s %s\n' $(1) $(patsubst $(BUILD)/%,%,$@) &&
.SILENT:
endif

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.PHONY: all lib install uninstall clean demo test bench run-demo run-bench packages FORCE

all: $(PROGRAMS) lib
lib: $(BUILD)/lib/libtracedd.so $(BUILD)/lib/libtracedd.a

# ---- What else makes a file stale ----

# Rewrites the target only when its text changes.
remember = @mkdir -p $(@D) && text=$(call quote,$(1)) && \
	{ [ "$$(cat $@ 2>/dev/null)" = "$$text" ] || printf '%s\n' "$$text" >$@; }

# Expanded now, since a prerequisite inherits the variables of whichever target asks first.
ALL_FLAGS := $(CC) $(CXX) $(BASE_FLAGS) $(WARNINGS) $(LIB_FLAGS) | $(CPPFLAGS) | $(CFLAGS) | $(LDFLAGS)

# Not a row of .ci/packages: `make lib` does without those, and the system's may be too old.
check_compiler = ! printf '%s\n' '\#if __GNUC__ < $(GCC_VERSION) && __clang_major__ < $(LLVM_VERSION)' too_old '\#endif' | \
	$(CC) -E -P - 2>/dev/null | grep -q too_old || \
	{ echo "tracedd needs GCC $(GCC_VERSION) or clang $(LLVM_VERSION), or later. Set CC to one; it is now $$($(CC) --version | head -1)" >&2; exit 1; }

$(BUILD)/flags: FORCE
	@$(check_compiler)
	$(call remember,$(ALL_FLAGS))

$(BUILD)/sources: FORCE
	$(call remember,$(sort $(wildcard shm/*.c proto/*/*.c daemon/*.c client/*/*.c client/*/*/*.c)))

PACKAGES = CC=$(call quote,$(CC)) PKG_CONFIG=$(call quote,$(PKG_CONFIG)) sh .ci/packages

packages:
	@$(PACKAGES) check build

# ---- The daemon and tracectl ----

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: %.proto | packages
	$(call step,PROTOC) protoc-c --c_out=$(BUILD)/gen $<

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c $(BUILD)/flags | $(GENERATED)
	$(call step,CC) $(CC) $(BASE_FLAGS) $(PACKAGE_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/obj/%.o: %.c $(BUILD)/flags | packages $(GENERATED)
	$(call step,CC) $(CC) $(BASE_FLAGS) $(PACKAGE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(CORE): $(call objects,shm/*.c proto/*/*.c) $(GENERATED:.c=.o) $(BUILD)/sources
	$(call step,AR) rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

link = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $(filter %.o %.a,$^)

$(BUILD)/bin/tracedd: $(call objects,daemon/*.c) $(CORE)
	$(call step,LINK) $(link) $(shell $(PKG_CONFIG) --libs $(DAEMON_PACKAGES)) -lm

$(BUILD)/bin/tracectl: $(call objects,client/tracectl/*.c) $(CORE)
	$(call step,LINK) $(link) $(shell $(PKG_CONFIG) --libs $(TRACECTL_PACKAGES)) -liberty -lm

# ---- libtracedd ----

# In an optimised build, these are made fast. The rest is rare or gains nothing, and is made small.
LIB_HOT := client/lib/emit.c client/lib/format.c shm/writer.c
size_flag = $(if $(filter $<,$(LIB_HOT)),,$(if $(filter -O2 -O3,$(CFLAGS)),-Oz))

$(BUILD)/pic/%.o: %.c $(BUILD)/flags
	$(call step,CC) $(CC) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(size_flag) $(LIB_FLAGS) -MD -MP -c -o $@ $<

# nodelete: thread destructors and fork handlers must outlive a dlclose().
# now: no event runs the dynamic linker, which is unsafe in a signal handler.
$(BUILD)/lib/libtracedd.so.$(VERSION): $(LIB_OBJECTS) client/lib/libtracedd.map $(BUILD)/sources
	$(call step,LINK) $(link) -shared -Wl,-soname,$(SONAME),--version-script=$(filter %.map,$^) \
		-Wl,-z,nodelete,-z,now,--gc-sections

$(BUILD)/lib/libtracedd.so: $(BUILD)/lib/libtracedd.so.$(VERSION)
	ln -sf $(<F) $(@D)/$(SONAME) && ln -sf $(SONAME) $@

# One object in which only the API is global, so that nothing clashes with a program's own names.
$(BUILD)/pic/libtracedd.o: $(LIB_OBJECTS) $(BUILD)/sources
	$(call step,LINK) $(CC) $(filter -m% --target=%,$(CFLAGS)) -r -nostdlib -o $@ $(LIB_OBJECTS)
	$(OBJCOPY) --localize-hidden --remove-section=.group $@

$(BUILD)/lib/libtracedd.a: $(BUILD)/pic/libtracedd.o
	$(call step,AR) rm -f $@ && $(AR) qcs $@ $<

# ---- Installing ----

prefix = $(shell realpath -ms -- $(call quote,$(patsubst ~/%,$(HOME)/%,$(PREFIX)/)))
root = $(call quote,$(DESTDIR)$(prefix))
space := $() $()
comma := ,

# Outside /usr the loader may not look in the folder, or not before ldconfig has run.
define PC_FILE
prefix=$(subst $(space),\ ,$(prefix))
includedir=$${prefix}/include
libdir=$${prefix}/$(LIB_FOLDER)

Name: tracedd
Description: Events for a timeline, at the cost of reading the clock
Version: $(VERSION)
Cflags: -I$${includedir}
Libs: -L$${libdir} $(if $(filter-out /usr,$(prefix)),-Wl$(comma)-rpath$(comma)$${libdir} )-ltracedd
Libs.private: -pthread
endef

INSTALLED := bin/tracedd bin/tracectl $(HEADERS:client/%=%) \
	$(addprefix $(LIB_FOLDER)/,pkgconfig/tracedd.pc libtracedd.a libtracedd.so $(SONAME) libtracedd.so.$(VERSION))

install: export PC_TEXT = $(PC_FILE)
install: all
	umask 022 && mkdir -p $(root)/bin $(root)/include $(root)/$(LIB_FOLDER)/pkgconfig
	install -m 755 $(PROGRAMS) $(root)/bin
	install -m 644 $(HEADERS) $(root)/include
	install -m 644 $(BUILD)/lib/libtracedd.a $(BUILD)/lib/libtracedd.so.$(VERSION) $(root)/$(LIB_FOLDER)
	ln -sf libtracedd.so.$(VERSION) $(root)/$(LIB_FOLDER)/$(SONAME)
	ln -sf $(SONAME) $(root)/$(LIB_FOLDER)/libtracedd.so
	printf '%s\n' "$$PC_TEXT" | install -m 644 /dev/stdin $(root)/$(LIB_FOLDER)/pkgconfig/tracedd.pc
	@echo Installed in $(root). README.md says how to start the service.

uninstall:
	rm -f $(foreach file,$(INSTALLED),$(root)/$(file))

include client/preload/preload.mk
include systemd/packaging.mk

clean:
	$(if $(filter $(patsubst %/,%,$(abspath $(BUILD)))/%,$(CURDIR)/),$(error BUILD=$(BUILD) holds the sources))
	rm -rf $(call quote,$(BUILD))

# ---- The demo, the tests and the benchmark ----

# A second make does the work, so that it asks pkg-config after the packages have arrived.
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

demo bench:
	@$(PACKAGES) install build $@
	@$(MAKE) $(JOBS) run-$@

test:
	@$(PACKAGES) install build $@
	@$(MAKE) $(JOBS) check

# For programs in a folder of $(BUILD) that use the shared library as a user's would.
USE_LIBRARY = -L$(BUILD)/lib -ltracedd -Wl,-rpath,'$$ORIGIN/../lib' -pthread

$(BUILD)/examples/tile_server: $(call objects,docs/examples/tile_server/*.c) $(BUILD)/lib/libtracedd.so
	$(call step,LINK) $(link) $(USE_LIBRARY)

$(BUILD)/examples/collector: $(call objects,docs/examples/collector/*.c) $(BUILD)/lib/libtracedd.so
	$(call step,LINK) $(link) $(USE_LIBRARY)

run-demo: $(PROGRAMS) $(BUILD)/examples/tile_server
	$(BUILD)/bin/tracectl record -o $(BUILD)/demo.pftrace $(BUILD)/examples/tile_server
	@echo 'To see it, go to https://ui.perfetto.dev, choose "Open trace file" and pick'
	@echo '  '$(call quote,$(abspath $(BUILD)/demo.pftrace))

-include tests/bench/bench.mk
-include tests/tests.mk
-include tests/fuzz/fuzz.mk
-include tests/soak/soak.mk
-include tests/model/model.mk
$(TEST_PROGRAMS): $(BUILD)/flags

.SECONDARY:
-include $(shell find $(BUILD) -name '*.d' -type f 2>/dev/null)
