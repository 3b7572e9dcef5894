# `make bench`. The method is in docs/performance.md.
BENCH_WORKER := $(call objects,tests/bench/worker.c)
BENCH_LOOPS := $(call objects,tests/bench/tracedd_loops.c)
BENCH_LTTNG := $(shell $(PKG_CONFIG) --exists lttng-ust 2>/dev/null && echo lttng)

BENCH_CXX = $(CXX) $(CXX_STANDARD) -I. -Iclient/include $(filter-out %-prototypes,$(WARNINGS)) $(CPPFLAGS) $(CFLAGS)

# Where Tracy's client is installed, if anywhere.
TRACY_PREFIX ?= $(patsubst %/include/tracy,%,$(firstword $(wildcard $(addsuffix /include/tracy,$(CONDA_PREFIX) /usr/local /usr))))
BENCH_TRACY := $(and $(TRACY_PREFIX),$(shell $(PKG_CONFIG) --exists liblz4 2>/dev/null && echo tracy tracy_reader))

# Where a loop happens to start should not decide what it costs.
BENCH_ALIGN := -falign-functions=64 -falign-loops=32
$(BUILD)/obj/tests/bench/%.o: private BASE_FLAGS += $(BENCH_ALIGN)

$(BUILD)/obj/tests/bench/%.o: tests/bench/%.cc $(BUILD)/flags
	$(call step,CXX) $(BENCH_CXX) $(BENCH_ALIGN) $(if $(findstring tracy,$*),-isystem $(TRACY_PREFIX)/include/tracy) -MD -MP -c -o $@ $<

$(BUILD)/bench/shared: $(BENCH_WORKER) $(BENCH_LOOPS) $(BUILD)/lib/libtracedd.so
	$(call step,LINK) $(link) $(USE_LIBRARY)

$(BUILD)/bench/static: $(BENCH_WORKER) $(BENCH_LOOPS) $(BUILD)/lib/libtracedd.a
	$(call step,LINK) $(link) -pthread

$(BUILD)/bench/plain: $(BENCH_WORKER) $(call objects,tests/bench/plain_loops.c) $(BUILD)/lib/libtracedd.so
	$(call step,LINK) $(link) $(USE_LIBRARY)

$(BUILD)/bench/cxx: $(BENCH_WORKER) $(BUILD)/obj/tests/bench/cxx_loops.o $(BUILD)/lib/libtracedd.so
	$(call step,LINK) $(link) $(USE_LIBRARY) -lstdc++

$(addprefix $(BUILD)/bench/,empty brief single shapes): $(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.o $(BUILD)/lib/libtracedd.so
	$(call step,LINK) $(link) $(USE_LIBRARY)

$(BUILD)/bench/%-without: tests/bench/%.c $(BUILD)/flags
	$(call step,CC) $(link) $(BASE_FLAGS) -DTRACEDD_DISABLE $<

$(BUILD)/bench/lttng: $(BENCH_WORKER) $(call objects,tests/bench/lttng_loops.c)
	$(call step,LINK) $(link) $(shell $(PKG_CONFIG) --libs lttng-ust) -pthread

$(BUILD)/bench/tracy: $(BENCH_WORKER) $(BUILD)/obj/tests/bench/tracy_loops.o
	$(call step,LINK) $(link) -L$(TRACY_PREFIX)/lib -Wl,-rpath,$(TRACY_PREFIX)/lib -lTracyClient -lstdc++ -pthread

$(BUILD)/bench/tracy_reader: $(BUILD)/obj/tests/bench/tracy_reader.o
	$(call step,LINK) $(link) $(shell $(PKG_CONFIG) --libs liblz4) -lstdc++

$(BUILD)/bench/malloc_loop: $(call objects,tests/bench/malloc_loop.c)
	$(call step,LINK) $(link)

$(BUILD)/obj/tests/bench/function_loops.o: private BASE_FLAGS += -finstrument-functions
$(BUILD)/bench/functions: $(BENCH_WORKER) $(call objects,tests/bench/function_loops.c)
	$(call step,LINK) $(link) -pthread

$(BUILD)/bench/scale: $(BENCH_WORKER) $(call objects,tests/bench/scale_loops.c) $(BUILD)/lib/libtracedd.so
	$(call step,LINK) $(link) $(USE_LIBRARY)

.PHONY: bench-programs
bench-programs: all $(BUILD)/examples/collector $(addprefix $(BUILD)/bench/,shared static scale functions malloc_loop empty empty-without $(BENCH_LTTNG))
bench-programs: $(addprefix $(BUILD)/bench/,plain cxx shapes single brief brief-without $(BENCH_TRACY))

run-bench: bench-programs
	python3 -B tests/bench/bench.py --build $(BUILD) $(foreach row,$(ROWS),$(call quote,$(row)))
