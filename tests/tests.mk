# `make check`. The conventions, and how to run only some tests, are in tests/support/test.h.
SUITES ?= %
TESTS ?= *
TEST_JOBS ?= 2

TEST_SUITES := $(filter $(SUITES),$(patsubst tests/%.c,%,$(wildcard tests/e2e/*.c) $(wildcard tests/unit/*.c)))
# See `make check-deb`.
TEST_SUITES := $(filter-out e2e/packages_debian,$(TEST_SUITES))
TEST_PROGRAMS := $(patsubst tests/e2e/%,$(BUILD)/tests/%,$(basename $(wildcard tests/e2e/programs/*.c tests/e2e/programs/*.cc)))
# A sanitizer's runtime belongs to one compiler, so C++ follows the choice of CC.
TEST_CXX := $(if $(and $(findstring clang,$(CC)),$(filter default,$(origin CXX))),$(subst clang,clang++,$(CC)),$(CXX))
TEST_FLAGS = -DTEST_SOURCE='"$(CURDIR)"' -DTEST_BUILD='"$(abspath $(BUILD))"' \
	-DTEST_CC='"$(CC)"' -DTEST_CFLAGS='"$(CFLAGS) $(LDFLAGS)"'
TEST_LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $^ $(shell pkg-config --libs check $(DAEMON_PACKAGES) $(TRACECTL_PACKAGES)) -liberty -lm
TEST_PROGRAM_FLAGS = -D_GNU_SOURCE -I. -Iclient/include $(CPPFLAGS) $(CFLAGS) -MD -MP -pthread $(LDFLAGS)
TEST_PROGRAM_LIBS = -L$(BUILD)/lib -Wl,-rpath,$(abspath $(BUILD))/lib -ltracedd

$(BUILD)/obj/tests/%.o: BASE_FLAGS += $(TEST_FLAGS)

$(BUILD)/tests/support.a: $(call objects,tests/support/*.c)
$(BUILD)/tests/daemon.a: $(filter-out %/main.o,$(call objects,daemon/*.c))
$(BUILD)/tests/tracectl.a: $(filter-out %/main.o,$(call objects,client/tracectl/*.c))
$(addprefix $(BUILD)/tests/,support.a daemon.a tracectl.a):
	@mkdir -p $(@D)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(addprefix $(BUILD)/tests/,support.a daemon.a tracectl.a) $(CORE)
	@mkdir -p $(@D)
	$(TEST_LINK)

$(BUILD)/tests/e2e/%: $(BUILD)/obj/tests/e2e/%.o $(BUILD)/tests/support.a $(CORE)
	@mkdir -p $(@D)
	$(TEST_LINK)

$(BUILD)/tests/programs/%: tests/e2e/programs/%.c | $(BUILD)/lib/libtracedd.so
	@mkdir -p $(@D)
	$(CC) $(C_STANDARD) $(WARNINGS) $(TEST_PROGRAM_FLAGS) -o $@ $< $(TEST_PROGRAM_LIBS)

$(BUILD)/tests/programs/%: tests/e2e/programs/%.cc | $(BUILD)/lib/libtracedd.so
	@mkdir -p $(@D)
	$(TEST_CXX) $(CXX_STANDARD) $(filter-out %-prototypes,$(WARNINGS)) $(TEST_PROGRAM_FLAGS) -o $@ $< $(TEST_PROGRAM_LIBS)

.PHONY: check test-programs
test-programs: $(TEST_SUITES:%=$(BUILD)/tests/%) $(if $(filter e2e/%,$(TEST_SUITES)),all $(BUILD)/examples/collector $(BUILD)/examples/tile_server $(TEST_PROGRAMS))

check: test-programs
	@tests/support/run-suites $(BUILD)/tests $(TEST_JOBS) '$(TESTS)' $(TEST_SUITES)
