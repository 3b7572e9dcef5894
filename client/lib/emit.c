/* An event's way into the region: in place if all is as it was last time, else the slow way. */
#include "client/lib/emit_slowly.h"
#include "client/lib/extras.h"
#include "client/lib/format.h"
#include "client/lib/site.h"

#define ALWAYS_INLINE [[gnu::always_inline]] static inline
/* Returns the end, or nullptr if it would have to be cut. Keys are too short to repay a call. */
ALWAYS_INLINE uint8_t *put_whole_key(uint8_t *at, const char *key)
{
	for (size_t size = 0; key && size <= EVENT_KEY_MAX; size++) {
		if (!key[size]) {
			*at = (uint8_t)size;
			return at + 1 + size;
		}
		at[1 + size] = (uint8_t)key[size];
	}
	return nullptr;
}

/* The bytes that an extra needs at most, apart from its text. */
ALWAYS_INLINE size_t extra_room(unsigned call)
{
	return EXTRA_WORD_SIZE + (call & CALL_COPIES_KEYS ? 1 + EVENT_KEY_MAX : 0);
}

/* Returns the end of the record, or nullptr if this is not the simple case. */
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
				return nullptr;
			at = store32(at, extra->type);
			if (extra_is_argument(extra->type))
				at = put_whole_key(at, extra->key);
			if (!at)
				return nullptr;
		} else {
			key += 1u << EXTRA_KEY_SHIFT;
			at = store32(at, key | extra->type);
		}
		if ((call & CALL_HAS_NO_TEXT) || likely(!extra_is_text(extra->type))) {
			at = store64(at, extra->value.word);
			continue;
		}

		if (!extra->value.text || extra->type > EXTRA_HEAP)
			return nullptr;
		size = extra_text_size(extra, spare);
		if (size > spare)
			return nullptr;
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
[[gnu::noinline]] static struct tracedd_site *
emit_plain_without_counter(struct tracedd_site *site, unsigned call, uintptr_t frame)
{
	if (emit_in_place(site, nullptr, 0, call, frame, CLOCK_KIND_BOOTTIME))
		return site;
	return emit_slowly(site, nullptr, 0, call, frame);
}

/* Returns the site, or nullptr if it turned out to be off. */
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
	return site_is_on(site) ? site : nullptr;
}

struct tracedd_site *tracedd_emit_plain_(struct tracedd_site *site)
{
	return emit(site, nullptr, 0, CALL_ASKS);
}

void tracedd_end_scope_(struct tracedd_site *site)
{
	emit(site, nullptr, 0, CALL_ENDS_SCOPE);
}

[[gnu::nonnull]] void tracedd_emit_fixed_(struct tracedd_site *site,
					  const struct tracedd_extra *extras, size_t count)
{
	emit(site, extras, count, 0);
}

[[gnu::noinline]] static void emit_word(struct tracedd_site *site, uint64_t word, uint32_t type)
{
	struct tracedd_extra extra = { nullptr, type, 0, { word } };

	/* Another for the slow way, so that this one stays in registers. */
	if (!emit_in_place(site, &extra, 1, CALL_HAS_NO_TEXT, THIS_FRAME, CLOCK_KIND_COUNTER))
		emit_slowly(site,
			    &(struct tracedd_extra){
				    type == EXTRA_ID ? nullptr : "value", type, 0, { word } },
			    1, CALL_HAS_NO_TEXT, THIS_FRAME);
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

[[gnu::noinline, gnu::nonnull]] static void
emit_with_keys(struct tracedd_site *site, const struct tracedd_extra *extras, size_t count)
{
	emit(site, extras, count, CALL_COPIES_KEYS);
}

void tracedd_emit(struct tracedd_site *site, const struct tracedd_extra *extras, size_t count)
{
	if (!extras)
		count = 0;

	if (!site || !site_is_on(site)) {
		if (thread_was_seen())
			format_release(this_thread.state, extras, count);
	} else if (count == 0) {
		tracedd_emit_plain_(site);
	} else {
		emit_with_keys(site, extras, count);
	}
}
