/* Made-up events for an encoder, and the file that it makes of them. */
#pragma once

#include "proto/output/format.h"
#include "tests/support/test.h"

static struct {
	struct format *format;
	struct sink *sink;
	GString *file;
	/* Of the next event. */
	uint8_t extras[EVENT_PAYLOAD_MAX];
	uint32_t extras_size;
	struct process *process; /* the latest that was made */
	GPtrArray *threads;
} rig;

#define TEXT(literal) ((struct text){ literal, sizeof(literal) - 1 })
/* The further arguments are designated members of struct event. */
#define EMIT(on, what, when, where, ...)           \
	emit((struct event){ .thread = (on),       \
			     .kind = EVENT_##what, \
			     .time = (when),       \
			     .site = (where),      \
			     __VA_ARGS__ })

static inline void rig_start(struct format_options options)
{
	rig.format = format_new(&options);
	rig.sink = format_sink(rig.format);
	rig.file = g_string_new(nullptr);
	rig.threads = g_ptr_array_new_with_free_func((GDestroyNotify)thread_unref);
}

/* Adds the next piece to the file. */
static inline void rig_take(void)
{
	g_autoptr(GString) piece = format_take(rig.format, g_string_new(nullptr));

	g_string_append_len(rig.file, piece->str, (gssize)piece->len);
}

static inline struct text rig_save(const char *path)
{
	rig_take();
	ck_assert(g_file_set_contents_full(path, rig.file->str, (gssize)rig.file->len,
					   G_FILE_SET_CONTENTS_NONE, 0600, nullptr));
	return (struct text){ kept(g_memdup2(rig.file->str, rig.file->len + 1)), rig.file->len };
}

static inline struct text rig_finish(const char *path, struct totals totals)
{
	struct text file;

	format_finish(rig.format, &totals);
	file = rig_save(path);
	rig_take();
	ck_assert_uint_eq(rig.file->len, file.size);
	format_free(rig.format);
	g_string_free(rig.file, true);
	g_ptr_array_unref(rig.threads);
	return file;
}

static inline struct thread *add_thread(int32_t tid, const char *name)
{
	struct thread *thread = thread_new(rig.process, tid, name);

	g_ptr_array_add(rig.threads, thread);
	return thread;
}

/* Returns its main thread. `id` is as for process_new(). */
static inline struct thread *add_process(uint64_t id, int32_t pid, const char *name)
{
	struct thread *thread;

	rig.process = process_new(id, pid, name);
	thread = add_thread(pid, name);
	process_unref(rig.process);
	return thread;
}

static inline const struct site *add_site_at(const char *category, const char *name,
					     const char *file, uint32_t line)
{
	const struct category *added = process_add_category(rig.process, category);

	return process_site(rig.process, process_add_site(rig.process, added, name, file, line));
}

static inline const struct site *add_site(const char *name)
{
	return add_site_at("test", name, "src/test.c", 7);
}

/* With `key_id` 0, an argument has its key in the event itself. */
static inline uint8_t *start_extra(enum extra_type type, uint32_t key_id, struct text key)
{
	uint8_t *at = store32(rig.extras + rig.extras_size, type | key_id << EXTRA_KEY_SHIFT);

	if (!extra_is_argument(type) || key_id)
		return at;
	*at = (uint8_t)key.size;
	return mempcpy(at + 1, key.bytes, key.size);
}

static inline void end_with_word(uint8_t *at, uint64_t word)
{
	rig.extras_size = (uint32_t)(store64(at, word) - rig.extras);
}

static inline void end_with_text(uint8_t *at, struct text text)
{
	at = mempcpy(store16(at, (uint16_t)text.size), text.bytes, text.size);
	rig.extras_size = (uint32_t)(at - rig.extras);
}

static inline uint8_t *start_keyed(enum extra_type type, const char *key)
{
	return start_extra(type, key ? process_add_site(rig.process, nullptr, key, "", 0) : 0,
			   TEXT(""));
}

/* These give the next event an extra. `key` is nullptr if it is not an argument. */
static inline void with_word(enum extra_type type, const char *key, uint64_t word)
{
	end_with_word(start_keyed(type, key), word);
}

static inline void with_double(const char *key, double value)
{
	with_word(EXTRA_DOUBLE, key, load64((const uint8_t *)&value));
}

static inline void with_text(enum extra_type type, const char *key, struct text text)
{
	end_with_text(start_keyed(type, key), text);
}

static inline void emit(struct event event)
{
	event.extras = rig.extras;
	event.extras_size = rig.extras_size;
	rig.sink->event(rig.sink, &event);
	rig.extras_size = 0;
}

static inline void emit_span(struct thread *thread, const struct site *site, uint64_t start,
			     uint64_t end, struct track *track)
{
	EMIT(thread, BEGIN, start, site, .track = track);
	EMIT(thread, END, end, site, .start = start, .track = track);
}
