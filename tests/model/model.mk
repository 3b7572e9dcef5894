# `make check-model` tries every interleaving of the block hand-over, with Spin.
# `make check-tsan` runs tests/unit/handover.c under ThreadSanitizer.

MODEL_one-thread := -DTHREADS=1 -DBLOCKS=2 -DEVENTS=4
MODEL_two-threads := -DTHREADS=2 -DBLOCKS=1 -DEVENTS=1
MODEL_one-thread-lossless := $(MODEL_one-thread) -DLOSSLESS
MODEL_two-threads-lossless := $(MODEL_two-threads) -DLOSSLESS
MODELS := one-thread two-threads one-thread-lossless two-threads-lossless
# A model that passes with one of these taken out proves nothing.
MODEL_PRECAUTIONS := GAP_VERSION GAP_NUMBER GAP_SEQUENCE CLEARING_STATE_FIRST NOTING_EXITS_FIRST \
	ANNOUNCING_ROOM
MODEL_without-ANNOUNCING_ROOM := $(MODEL_one-thread-lossless)

.PHONY: check-model check-tsan
check-model: $(patsubst %,$(BUILD)/model/%/result,$(MODELS) $(MODEL_PRECAUTIONS:%=without-%))
	cat $^

# $(call search,DEFINES,CFLAGS) leaves pan's log beside the target. Its exit status says nothing.
search = $(call step,SPIN) cp $< $(@D) && cd $(@D) && spin $(1) -a $(<F) && \
	$(CC) $(2) -w -DSAFETY -o pan pan.c && ./pan -n -w22 >log
show_log = { cat $(@D)/log; echo 'That is not the expected result. The files are in $(@D)'; exit 1; }

$(BUILD)/model/without-%/result: tests/model/handover.pml tests/model/model.mk
	$(call search,$(or $(MODEL_without-$*),$(MODEL_one-thread)) -DWITHOUT_$*,-O0)
	grep -qE '^pan:1: (assertion violated|invalid end state)' $(@D)/log || $(show_log)
	echo 'without $*: fails, as it must' >$@

$(BUILD)/model/%/result: tests/model/handover.pml tests/model/model.mk
	$(call search,$(MODEL_$*),-O1)
	grep -q 'errors: 0$$' $(@D)/log && ! grep -qE 'too small|not completed' $(@D)/log || $(show_log)
	awk '/states, stored/ { print "$*: holds in " $$1 " states" }' $(@D)/log >$@

TSAN_SOURCES := tests/unit/handover.c $(addprefix tests/support/,main.c test.c) \
	$(addprefix shm/,gap.c reader.c region.c writer.c)

# no-builtin: ThreadSanitizer does not see a memcpy() that gcc has expanded in place.
$(BUILD)/tsan/handover: $(TSAN_SOURCES) $(wildcard shm/*.h) tests/support/test.h tests/model/model.mk
	$(call step,CC) $(CC) $(BASE_FLAGS) $(PACKAGE_FLAGS) $(TEST_FLAGS) -O1 -g -fsanitize=thread \
		-fno-builtin -o $@ $(TSAN_SOURCES) $(shell $(PKG_CONFIG) --libs check glib-2.0)

# A suppression matches only while the history still holds the earlier access.
check-tsan: $(BUILD)/tsan/handover
	TSAN_OPTIONS='halt_on_error=1 history_size=7 suppressions="$(CURDIR)/tests/model/tsan.supp"' $<
	TSAN_OPTIONS=halt_on_error=1 $< idle_writer_has_its_gap_taken | grep '^1 passed'
