# `make bench`. The method is in docs/performance.md.
BENCH_WORKER := $(call objects,tests/bench/worker.c)
BENCH_LOOPS := $(call objects,tests/bench/tracedd_loops.c)
BENCH_LTTNG := $(shell $(PKG_CONFIG) --exists lttng-ust 2>/dev/null && echo lttng)

# Where a loop happens to start should not decide what it costs.
$(BUILD)/obj/tests/bench/%.o: private BASE_FLAGS += -falign-functions=64 -falign-loops=32

$(BUILD)/bench/shared: $(BENCH_WORKER) $(BENCH_LOOPS) $(BUILD)/lib/libtracedd.so
	$(call step,LINK) $(link) $(USE_LIBRARY)

$(BUILD)/bench/static: $(BENCH_WORKER) $(BENCH_LOOPS) $(BUILD)/lib/libtracedd.a
	$(call step,LINK) $(link) -pthread

$(BUILD)/bench/empty: $(call objects,tests/bench/empty.c) $(BUILD)/lib/libtracedd.so
	$(call step,LINK) $(link) $(USE_LIBRARY)

$(BUILD)/bench/empty-without: tests/bench/empty.c $(BUILD)/flags
	$(call step,CC) $(link) $(BASE_FLAGS) -DTRACEDD_DISABLE $<

$(BUILD)/bench/lttng: $(BENCH_WORKER) $(call objects,tests/bench/lttng_loops.c)
	$(call step,LINK) $(link) $(shell $(PKG_CONFIG) --libs lttng-ust) -pthread

$(BUILD)/bench/malloc_loop: $(call objects,tests/bench/malloc_loop.c)
	$(call step,LINK) $(link)

$(BUILD)/obj/tests/bench/function_loops.o: private BASE_FLAGS += -finstrument-functions
$(BUILD)/bench/functions: $(BENCH_WORKER) $(call objects,tests/bench/function_loops.c)
	$(call step,LINK) $(link) -pthread

.PHONY: bench-programs
bench-programs: all $(BUILD)/examples/collector $(addprefix $(BUILD)/bench/,shared static functions malloc_loop empty empty-without $(BENCH_LTTNG))

run-bench: bench-programs
	python3 -B tests/bench/bench.py --build $(BUILD) $(foreach row,$(ROWS),$(call quote,$(row)))
