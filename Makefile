VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
PROTO_PACKAGES := glib-2.0 libprotobuf-c zlib yajl
DAEMON_PACKAGES := $(PROTO_PACKAGES) libsystemd liburing

BASE_FLAGS = -std=c11 -D_GNU_SOURCE -DTRACEDD_VERSION='"$(VERSION)"' -I. -I$(BUILD)/gen -Iclient/include
PACKAGE_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(DAEMON_PACKAGES)))

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
SCHEMAS := $(wildcard proto/*/*.proto)
GENERATED := $(SCHEMAS:%.proto=$(BUILD)/gen/%.pb-c.c)
LIB_OBJECTS := $(patsubst %.c,$(BUILD)/pic/%.o,$(wildcard client/lib/*.c) $(addprefix shm/,gap.c patterns.c region.c size.c socket.c writer.c))
CORE := $(BUILD)/core.a

all: $(BUILD)/bin/tracedd $(BUILD)/bin/tracectl $(BUILD)/lib/libtracedd.so $(BUILD)/lib/libtracedd.a

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: %.proto
	@mkdir -p $(BUILD)/gen
	protoc-c --c_out=$(BUILD)/gen $<

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(PACKAGE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c
	$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/pic/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) -fPIC -fvisibility=hidden -ffunction-sections $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(CORE): $(call objects,shm/*.c proto/*/*.c) $(GENERATED:.c=.o)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/bin/tracedd: $(call objects,daemon/*.c) $(CORE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $^ $(shell pkg-config --libs $(DAEMON_PACKAGES)) -lm

$(BUILD)/bin/tracectl: $(call objects,client/tracectl/*.c) $(CORE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $^ $(shell pkg-config --libs $(PROTO_PACKAGES)) -lm

$(BUILD)/lib/libtracedd.so: $(LIB_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete,-z,now,--gc-sections -o $@ $^

$(BUILD)/lib/libtracedd.a: $(LIB_OBJECTS)
	@mkdir -p $(@D)
	rm -f $@ && $(AR) qcs $@ $^

.SECONDARY:
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
