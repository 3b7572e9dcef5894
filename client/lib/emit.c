/* An event's way into the region: in place if all is as it was last time, else the slow way. */
#include "client/lib/extras.h"
#include "client/lib/format.h"
#include "client/lib/site.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
	CALL_ENDS_SCOPE = 1, /* the site is that of the begin */
	CALL_COPIES_KEYS = 2,
	CALL_ASKS = 4, /* the switch may say "ask"; that of a site with an id never does */
	CALL_HAS_NO_TEXT = 8,
};

ALWAYS_INLINE uint32_t tag_for(uint32_t tag, unsigned call)
{
	_Static_assert(RECORD_END == RECORD_BEGIN + 1, "a scope's end is its begin's tag plus one");
	return call & CALL_ENDS_SCOPE ? tag + 1 : tag;
}

__attribute__((cold)) static void lose_without_slot(void)
{
	struct process_state *process = process_state();

	if (process && process->attached)
		atomic_fetch_add(&process->pool.region.front->header.lost, 1);
}

/* The interrupted event owns the writer, so this may only count. */
__attribute__((cold)) static void lose_interrupting(struct thread_state *thread, unsigned kind)
{
	if (!thread->writer.slot) {
		lose_without_slot();
		return;
	}

	atomic_fetch_add(&thread->writer.slot->interrupted, 1);
	if (kind == RECORD_BEGIN)
		thread->lost_begins++;
	else if (kind == RECORD_END && thread->lost_begins > 0)
		thread->lost_begins--;
	else if (kind == RECORD_END || kind == RECORD_ASYNC_BEGIN || kind == RECORD_ASYNC_END)
		thread->lost_its_place = true;
	thread->generation = GENERATION_NONE;
}

static void write_or_lose(struct thread_state *thread, const struct tracedd_site *site,
			  uint32_t tag, const struct tracedd_extra *extras, size_t count,
			  bool copy_keys)
{
	struct writer *writer = &thread->writer;
	uint32_t id = tag >> TAG_SITE_SHIFT, kind = tag & TAG_KIND;
	uint8_t *end = thread->staging;

	if (count > 0 && id)
		end = extras_encode(end, extras, count, copy_keys ? 0 : id + 1, &tag);
	if ((kind == RECORD_BEGIN || kind == RECORD_END) && !writer->label.fiber &&
	    (atomic_load_explicit(writer->shared_settings, memory_order_relaxed) &
	     SETTING_CPU_TIME))
		end = store64(store32(end, EXTRA_CPU_TIME), clock_ns(CLOCK_THREAD_CPUTIME_ID));

	if (!id || !writer_append(writer, tag, thread->staging, (size_t)(end - thread->staging)))
		writer_lose(writer, &(struct lost_event){
					    .kind = kind,
					    .category = site_category(thread->process, site),
					    .fiber = writer->label.fiber,
					    .async_id = count > 0 && extras[0].type == EXTRA_ID
								? extras[0].value.word
								: 0,
				    });
}

static void emit_on(struct thread_state *thread, struct tracedd_site *site,
		    const struct tracedd_extra *extras, size_t count, unsigned call,
		    uintptr_t frame)
{
	struct process_state *process = thread->process;
	uint32_t tag;

	if (thread->phase != THREAD_IDLE && !thread_recover(thread, frame)) {
		lose_interrupting(thread, tag_for(site->kind_, call));
		return;
	}
	if (!thread->writer.slot && !thread_open(thread)) {
		/* After a fork that ran no handlers, it was the parent's switch that was on. */
		if (tracedd_site_enabled(site)) {
			lose_without_slot();
			thread->lost_its_place = true;
		}
		return;
	}

	/*
	 * Outside the event, since it blocks signals and they would all arrive inside. A scope's
	 * end does not know the site's keys, so it must not be the one to register it.
	 */
	tag = call & CALL_ENDS_SCOPE
		      ? site_tag(process, site)
		      : site_register(process, site, extras, call & CALL_COPIES_KEYS ? 0 : count);

	thread_enter(thread, frame);
	/* First, so that what a handler asks for from here on is not overwritten. */
	thread->generation = process->generation;
	atomic_signal_fence(memory_order_seq_cst);
	if (thread->lost_its_place || thread->lost_begins > 0) {
		thread->lost_its_place = false;
		thread->lost_begins = 0;
		writer_lose(&thread->writer, NULL);
	}
	write_or_lose(thread, site, tag_for(tag, call), extras, count, call & CALL_COPIES_KEYS);
	thread_leave(thread);
}

__attribute__((noinline)) static struct tracedd_site *
emit_slowly(struct tracedd_site *site, const struct tracedd_extra *extras, size_t count,
	    unsigned call, uintptr_t frame)
{
	struct thread_loan loan;

	if (this_thread.muted || ((call & CALL_ASKS) && !site_is_on(site)))
		return NULL;
	/* Its begin was the parent's. */
	if ((call & CALL_ENDS_SCOPE) && !site_is_in_region(process_state(), site))
		return NULL;

	loan = thread_borrow();
	if (!loan.thread) {
		lose_without_slot();
	} else {
		emit_on(loan.thread, site, extras, count, call, frame);
		if (loan.thread->format_used)
			format_release(loan.thread, extras, count);
	}
	thread_return(loan);
	return site;
}

/* Returns the end, or NULL if it would have to be cut. Keys are too short to repay a call. */
ALWAYS_INLINE uint8_t *put_whole_key(uint8_t *at, const char *key)
{
	for (size_t size = 0; key && size <= EVENT_KEY_MAX; size++) {
		if (!key[size]) {
			*at = (uint8_t)size;
			return at + 1 + size;
		}
		at[1 + size] = (uint8_t)key[size];
	}
	return NULL;
}

/* The bytes that an extra needs at most, apart from its text. */
ALWAYS_INLINE size_t extra_room(unsigned call)
{
	return EXTRA_WORD_SIZE + (call & CALL_COPIES_KEYS ? 1 + EVENT_KEY_MAX : 0);
}

/* Returns the end of the record, or NULL if this is not the simple case. */
ALWAYS_INLINE uint8_t *put_extras(uint8_t *record, const uint8_t *limit, uint32_t tag,
				  const struct tracedd_extra *extras, size_t count, unsigned call)
{
	uint32_t key = tag >> TAG_SITE_SHIFT << EXTRA_KEY_SHIFT;
	uint8_t *at = record + RECORD_PAYLOAD_HEAD;
	/* The caller has checked that there is room for every extra as a number. */
	size_t spare = (size_t)(limit - at) - count * extra_room(call);

	for (const struct tracedd_extra *extra = extras; extra < extras + count; extra++) {
		size_t size;

		if (call & CALL_COPIES_KEYS) {
			if (!extra_type_valid(extra->type))
				return NULL;
			at = store32(at, extra->type);
			if (extra_is_argument(extra->type))
				at = put_whole_key(at, extra->key);
			if (!at)
				return NULL;
		} else {
			key += 1u << EXTRA_KEY_SHIFT;
			at = store32(at, key | extra->type);
		}
		if ((call & CALL_HAS_NO_TEXT) || likely(!extra_is_text(extra->type))) {
			at = store64(at, extra->value.word);
			continue;
		}

		if (!extra->value.text || extra->type > EXTRA_HEAP)
			return NULL;
		size = extra_text_size(extra, spare);
		if (size > spare)
			return NULL;
		spare -= size;
		at = extra_put_text(at, extra->value.text, size);
	}
	store16(record + RECORD_HEAD, (uint16_t)(at - record - RECORD_PAYLOAD_HEAD));
	return at;
}

ALWAYS_INLINE bool emit_in_place(struct tracedd_site *site, const struct tracedd_extra *extras,
				 size_t count, unsigned call, uintptr_t frame,
				 enum clock_kind clock)
{
	struct thread_state *thread = this_thread.state;
	size_t room = extras ? RECORD_PAYLOAD_HEAD + count * extra_room(call) : RECORD_HEAD;
	uint64_t id = site_id(site), delta;
	uint32_t tag = tag_for((uint32_t)id, call) | (extras ? TAG_PAYLOAD : 0);
	struct block *block;
	uint8_t *record, *end;

	if (!likely(count <= EVENT_EXTRAS_MAX) ||
	    !thread_enter_in_place(thread, frame, site_generation(id), clock, room, &delta))
		return false;

	block = thread->writer.block;
	record = writer_cursor(&thread->writer);
	end = record_put_head(record, tag, delta);
	if (extras)
		end = put_extras(record, (uint8_t *)(block + 1), tag, extras, count, call);
	if (likely(end))
		writer_publish(&thread->writer, block, end);
	thread_leave(thread);

	if (end && extras && !(call & CALL_HAS_NO_TEXT) && thread->format_used)
		format_release(thread, extras, count);
	return end;
}

/* Apart from the rest, since a call for the time would make every event save registers. */
__attribute__((noinline)) static struct tracedd_site *
emit_plain_without_counter(struct tracedd_site *site, unsigned call, uintptr_t frame)
{
	if (emit_in_place(site, NULL, 0, call, frame, CLOCK_KIND_BOOTTIME))
		return site;
	return emit_slowly(site, NULL, 0, call, frame);
}

/* Returns the site, or NULL if it turned out to be off. */
ALWAYS_INLINE struct tracedd_site *
emit(struct tracedd_site *site, const struct tracedd_extra *extras, size_t count, unsigned call)
{
	if (likely(emit_in_place(site, extras, count, call, THIS_FRAME, CLOCK_KIND_COUNTER)))
		return site;
	return extras ? emit_slowly(site, extras, count, call, THIS_FRAME)
		      : emit_plain_without_counter(site, call, THIS_FRAME);
}

struct tracedd_site *tracedd_ask_(struct tracedd_site *site)
{
	return site_is_on(site) ? site : NULL;
}

struct tracedd_site *tracedd_try_plain_(struct tracedd_site *site)
{
	return emit(site, NULL, 0, CALL_ASKS);
}

/* The name by which programs built with the header of 0.1.0 call it. */
__attribute__((alias("tracedd_try_plain_"), visibility("default"),
	       nothrow)) __typeof__(tracedd_try_plain_) tracedd_emit_plain_;

void tracedd_end_scope_(struct tracedd_site *site)
{
	emit(site, NULL, 0, CALL_ENDS_SCOPE);
}

__attribute__((nonnull)) void tracedd_emit_fixed_(struct tracedd_site *site,
						  const struct tracedd_extra *extras, size_t count)
{
	emit(site, extras, count, 0);
}

__attribute__((noinline)) static void emit_word(struct tracedd_site *site, uint64_t word,
						uint32_t type)
{
	struct tracedd_extra extra = { type == EXTRA_ID ? NULL : "value", type, 0, { word } };

	emit(site, &extra, 1, CALL_HAS_NO_TEXT);
}

void tracedd_emit_int_(struct tracedd_site *site, uint64_t word)
{
	emit_word(site, word, EXTRA_INT);
}

void tracedd_emit_uint_(struct tracedd_site *site, uint64_t word)
{
	emit_word(site, word, EXTRA_UINT);
}

void tracedd_emit_real_(struct tracedd_site *site, uint64_t word)
{
	emit_word(site, word, EXTRA_DOUBLE);
}

void tracedd_emit_id_(struct tracedd_site *site, uint64_t word)
{
	emit_word(site, word, EXTRA_ID);
}

__attribute__((noinline, nonnull)) static void
emit_with_keys(struct tracedd_site *site, const struct tracedd_extra *extras, size_t count)
{
	emit(site, extras, count, CALL_COPIES_KEYS);
}

void tracedd_emit(struct tracedd_site *site, const struct tracedd_extra *extras, size_t count)
{
	if (!extras)
		count = 0;

	if (!site || !site_is_on(site)) {
		if (this_thread.state->phase != THREAD_UNSEEN)
			format_release(this_thread.state, extras, count);
	} else if (count == 0) {
		tracedd_try_plain_(site);
	} else {
		emit_with_keys(site, extras, count);
	}
}
