# `make fuzz`. Each tests/fuzz/NAME.c is a libFuzzer target; see tests/fuzz/support/fuzz.h.
FUZZERS ?= %
FUZZ_SECONDS ?= 60
# 0 picks a new one for each run.
FUZZ_SEED ?= 0

FUZZ_TARGETS := $(filter $(FUZZERS),$(basename $(notdir $(wildcard tests/fuzz/*.c))))
FUZZ_CFLAGS := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

$(BUILD)/fuzzers/support.a: $(call objects,tests/fuzz/support/*.c tests/support/forger.c tests/support/switch_ring.c) \
		$(filter-out %/main.o %/perf_map.o,$(call objects,daemon/*.c))
	$(call step,AR) rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/fuzzers/support.a $(CORE)
	$(call step,LINK) $(link) -fsanitize=fuzzer -Wl,--wrap=clock_gettime,--wrap=usleep \
		$(shell $(PKG_CONFIG) --libs $(DAEMON_PACKAGES)) -lm

.PHONY: fuzz run-fuzz
fuzz:
	@$(PACKAGES) install build $@
	@$(MAKE) $(JOBS) BUILD=$(BUILD)/fuzz CC=clang-$(LLVM_VERSION) CFLAGS='$(FUZZ_CFLAGS)' run-fuzz

run-fuzz: $(FUZZ_TARGETS:%=$(BUILD)/fuzzers/%)
	@tests/fuzz/run $(BUILD)/fuzzers $(FUZZ_SECONDS) $(FUZZ_SEED) $(FUZZ_TARGETS)
