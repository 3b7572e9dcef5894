#include "proto/read/draft.h"

#include "proto/text/append.h"

/* Returns where the value goes, or nullptr if there is no room for `size` bytes of it. */
static uint8_t *start_extra(struct draft *draft, enum extra_type type, struct draft_key key,
			    size_t size)
{
	size_t key_size = key.id ? 0 : MIN(key.text.size, UINT8_MAX);
	uint8_t *at;

	if (G_UNLIKELY(draft->extras->len > DRAFT_EXTRAS_MAX && type != EXTRA_NAME)) {
		draft->item.event.flags |= EVENT_CUT;
		return nullptr;
	}

	at = (uint8_t *)string_reserve(draft->extras, EXTRA_WORD_SIZE + 1 + key_size + size);
	at = store32(at, type | key.id << EXTRA_KEY_SHIFT);
	if (key.id || !extra_is_argument(type))
		return at;

	if (key_size < key.text.size)
		draft->item.event.flags |= EVENT_CUT;
	*at++ = (uint8_t)key_size;
	return key_size ? mempcpy(at, key.text.bytes, key_size) : at;
}

static void add_word(struct draft *draft, enum extra_type type, struct draft_key key, uint64_t word)
{
	uint8_t *at = start_extra(draft, type, key, sizeof(word));

	if (at)
		string_commit(draft->extras, (char *)store64(at, word));
}

void draft_add(struct draft *draft, enum extra_type type, uint64_t word)
{
	add_word(draft, type, (struct draft_key){ .id = 0 }, word);
}

void draft_start_counter(struct draft *draft, const struct event *place, enum extra_type type,
			 uint64_t word)
{
	struct event *event = &draft->item.event;

	draft_start(draft);
	event->kind = EVENT_COUNTER;
	event->time = place->time;
	event->thread = place->thread;
	event->context = place->context;
	event->group = place->group;
	add_word(draft, type, (struct draft_key){ .text = text_of("value") }, word);
}

bool draft_key_is_implied(struct text key)
{
	return TEXT_IS(key, "truncated") || TEXT_IS(key, "text_cut") || TEXT_IS(key, "context") ||
	       TEXT_IS(key, "context_group");
}

/* The reverse of what EXTRAS_FOREACH implies. Returns whether the argument was such a one. */
static bool take_implied(struct event *event, enum extra_type type, struct text key, uint64_t word)
{
	bool is_label = type == EXTRA_UINT && event->kind != EVENT_END;

	if (type == EXTRA_BOOL && event->kind == EVENT_END && TEXT_IS(key, "truncated"))
		event->flags |= EVENT_TRUNCATED;
	else if (type == EXTRA_BOOL && TEXT_IS(key, "text_cut"))
		event->flags |= EVENT_CUT;
	else if (is_label && TEXT_IS(key, "context"))
		event->context = word;
	else if (is_label && TEXT_IS(key, "context_group"))
		event->group = word;
	else
		return false;
	return true;
}

void draft_add_number(struct draft *draft, enum extra_type type, struct draft_key key,
		      uint64_t word)
{
	if (!draft->own || !word || !take_implied(&draft->item.event, type, key.text, word))
		add_word(draft, type, key, word);
}

/* tracedd writes an unsigned number of 2^63 or more as its digits. */
static bool take_large_label(struct event *event, struct text key, struct text text)
{
	char digits[sizeof("18446744073709551615")] = "";
	uint64_t word;

	if (text.size < sizeof(digits) - 2 || text.size >= sizeof(digits))
		return false;
	memcpy(digits, text.bytes, text.size);
	return g_ascii_string_to_unsigned(digits, 10, UINT64_C(1) << 63, UINT64_MAX, &word,
					  nullptr) &&
	       take_implied(event, EXTRA_UINT, key, word);
}

void draft_add_text(struct draft *draft, enum extra_type type, struct draft_key key,
		    struct text text)
{
	uint8_t *at;

	if (draft->own && key.text.size > 0 && key.text.bytes[0] == 'c' &&
	    take_large_label(&draft->item.event, key.text, text))
		return;

	if (text.size > UINT16_MAX) {
		draft->item.event.flags |= EVENT_CUT;
		text.size = UINT16_MAX;
	}
	at = start_extra(draft, type, key, text.size);
	if (at) {
		at = store16(at, (uint16_t)text.size);
		string_commit(draft->extras, text.size ? mempcpy(at, text.bytes, text.size) : at);
	}
}

void draft_copy_extras(struct draft *draft, const struct event *from)
{
	if (from->extras_size > 0)
		append_bytes(draft->extras, from->extras, from->extras_size);
}

static void draft_add_name(struct draft *draft, struct text name)
{
	draft_add_text(draft, EXTRA_NAME, (struct draft_key){ .id = 0 }, name);
	draft->item.event.name.bytes = ""; /* until draft_finish() knows where it is */
}

void draft_name(struct draft *draft, struct cast *cast, struct actor *actor, struct site_key key)
{
	struct event *event = &draft->item.event;

	event->site = cast_site(cast, actor, &key);
	if (!event->site) {
		draft_add_name(draft, key.name);
		key.name = text_of("");
		event->site = cast_site(cast, actor, &key);
	}
}

struct item *draft_finish(struct draft *draft)
{
	draft->item.event.extras_size = (uint32_t)draft->extras->len;
	item_set_extras(&draft->item, (const uint8_t *)draft->extras->str);
	return &draft->item;
}
