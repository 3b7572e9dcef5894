#include "proto/event/event.h"

#include <math.h>

static const union {
	struct category category;
	char room[sizeof(struct category) + sizeof("tracedd")];
} own = { .room = "\0\0\0\0tracedd" };

static_assert(offsetof(struct category, name) == 4, "the initialiser above spells out the index");

const struct site site_events_lost = { &own.category, "tracedd: events lost", "", 0, 0 };
const struct site site_waiting = { &own.category, "tracedd: waiting", "", 0, 0 };
const struct site site_history_starts = { &own.category, "tracedd: history starts", "", 0, 0 };
const struct site site_too_deep = { &own.category, "tracedd: spans too deep", "", 0, 0 };
const struct site site_annotations = { &own.category, "tracedd: annotations", "", 0, 0 };
const struct site site_folded = { &own.category, "tracedd: folded", "", 0, 0 };
const struct site site_match = { &own.category, "tracedd: match", "", 0, 0 };
const struct site site_switches_lost = { &own.category, "tracedd: switches lost", "", 0, 0 };
const struct site site_state = { &own.category, "tracedd: state", "", 0, 0 };

const struct site *const own_sites[] = {
	&site_events_lost, &site_waiting, &site_history_starts, &site_too_deep, &site_annotations,
	&site_folded,      &site_match,   &site_switches_lost,  nullptr,
};

uint32_t own_site_number(const struct site *site)
{
	uint32_t number = 0;

	while (own_sites[number] != site)
		number++;
	return number;
}

enum implied {
	IMPLIED_TRUNCATED,
	IMPLIED_CUT,
	IMPLIED_CONTEXT,
	IMPLIED_GROUP,
	IMPLIED_COUNT
};

const struct site key_context = { .name = "context" };
const struct site key_context_group = { .name = "context_group" };

static const struct site *const implied_keys[IMPLIED_COUNT] = {
	[IMPLIED_TRUNCATED] = &(const struct site){ .name = "truncated" },
	[IMPLIED_CUT] = &(const struct site){ .name = "text_cut" },
	[IMPLIED_CONTEXT] = &key_context,
	[IMPLIED_GROUP] = &key_context_group,
};

static void set_key(struct extra *extra, const struct site *key)
{
	extra->key_site = key;
	extra->key = text_of(key->name);
}

const uint8_t *extra_read(const struct process *process, const uint8_t *at, struct extra *ret)
{
	uint32_t head = load32(at), key = head >> EXTRA_KEY_SHIFT;

	at += sizeof(head);
	ret->type = head & 0xff;
	ret->key_site = nullptr;
	ret->key = (struct text){ "", 0 };

	if (extra_is_argument(ret->type) && key) {
		set_key(ret, process_site(process, key));
	} else if (extra_is_argument(ret->type)) {
		ret->key = (struct text){ (const char *)at + 1, *at };
		at += 1 + ret->key.size;
	}
	return extra_read_value(at, ret);
}

static uint8_t *put_key(uint8_t *at, enum extra_type type, const char *key)
{
	size_t size = strlen(key);

	at = store32(at, type);
	*at++ = (uint8_t)size;
	return mempcpy(at, key, size);
}

uint8_t *extra_put_count(uint8_t *at, const char *key, uint64_t count)
{
	return store64(put_key(at, EXTRA_UINT, key), count);
}

uint8_t *extra_put_string(uint8_t *at, const char *key, const char *text)
{
	size_t size = strlen(text);

	return mempcpy(store16(put_key(at, EXTRA_STRING, key), (uint16_t)size), text, size);
}

struct text extras_name(const struct process *process, const uint8_t *extras, size_t size)
{
	struct text name = { nullptr, 0 };
	struct extra extra;

	for (const uint8_t *at = extras; at < extras + size;) {
		at = extra_read(process, at, &extra);
		if (extra.type == EXTRA_NAME)
			name = extra.text;
	}
	return name;
}

uint64_t event_notice_value(const struct event *event)
{
	struct extra extra;

	extra_read(event->thread->process, event->extras, &extra);
	return extra.word;
}

static uint64_t implied_value(const struct event *event, enum implied which)
{
	switch (which) {
	case IMPLIED_TRUNCATED:
		return (event->flags & EVENT_TRUNCATED) != 0;
	case IMPLIED_CUT:
		return (event->flags & EVENT_CUT) != 0;
	case IMPLIED_CONTEXT:
		return event->kind == EVENT_END ? 0 : event->context;
	default:
		return event->kind == EVENT_END ? 0 : event->group;
	}
}

bool extra_next(struct extra_reader *reader, struct extra *ret)
{
	const struct event *event = reader->event;

	while (reader->at != reader->end) {
		reader->at = extra_read(event->thread->process, reader->at, ret);
		if (ret->type < EXTRA_NAME && (ret->type < EXTRA_ID || ret->type > EXTRA_AT))
			return true;
	}

	if (!(event->flags | event->context | event->group))
		return false;

	while (reader->implied < IMPLIED_COUNT) {
		enum implied which = reader->implied++;

		ret->word = implied_value(event, which);
		if (ret->word) {
			ret->type = which < IMPLIED_CONTEXT ? EXTRA_BOOL : EXTRA_UINT;
			set_key(ret, implied_keys[which]);
			return true;
		}
	}
	return false;
}

struct counter_parts event_counter(const struct event *event)
{
	const struct process *process = event->thread->process;
	struct counter_parts counter;
	const uint8_t *at = extra_read(process, event->extras, &counter.value);
	struct extra other;

	counter.on_graph = counter.value.type != EXTRA_DOUBLE || isfinite(counter.value.real);
	counter.as_instant = !counter.on_graph;
	while (!counter.as_instant && at < event->extras + event->extras_size) {
		at = extra_read(process, at, &other);
		counter.as_instant = extra_is_argument(other.type) || extra_is_flow(&other);
	}
	return counter;
}
