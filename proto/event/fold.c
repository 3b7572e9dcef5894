#include "proto/event/fold.h"

#include "proto/event/relay.h"
#include "proto/event/text.h"
#include "shm/patterns.h"

#define KEY_PREFIX "folded."
#define KEY_COUNT ".count"
#define KEY_SELF ".self_ns"
#define KEY_TRUNCATED KEY_PREFIX "truncated_ns"

/* What a site's spans become. From NAME_FIRST up, the number of a row's name. */
enum {
	NAME_UNKNOWN,
	NAME_KEPT,
	NAME_TRUNCATED,
	NAME_FIRST,
	NAMES_MAX = 64 * 1024, /* spans of further names, or of too long a one, are kept */

	STEM_MAX = UINT8_MAX - (sizeof(KEY_SELF) - 1),
	TABLE_SIZE_MAX = 16 * 1024, /* on one event */
};

struct row {
	uint64_t count, self;
	uint32_t name;
	uint32_t shadowed; /* the entry in `row_of_name` that an enclosing span's row had */
};

struct frame {
	uint64_t children; /* the time in its direct ones */
	uint32_t name;
	uint32_t outer_first_row; /* of a kept span */
};

/* The tables of the track and of its open kept spans lie end to end in `rows`. */
struct fold_track {
	struct relay_track base;
	unsigned depth, room, kept_depth;
	uint32_t first_row;
	uint64_t last;
	GArray *rows;
	GArray *row_of_name; /* one past the index, or 0 */
	struct frame *frames;
};

struct fold {
	struct relay relay;
	char *patterns;
	GPtrArray *blanks; /* by name: a row's extras, as a GByteArray, with zeros for the values */
	GHashTable *names;
	GString *stem; /* of the keys for the event in hand */
	GByteArray *extras;
	uint64_t events;
};

static GByteArray *add_blank(GByteArray *blank, const char *stem, const char *suffix)
{
	g_autofree char *key = g_strconcat(stem, suffix, nullptr);
	uint8_t bytes[EXTRA_WORD_SIZE + 1 + UINT8_MAX];

	return g_byte_array_append(blank, bytes,
				   (unsigned)(extra_put_count(bytes, key, 0) - bytes));
}

static bool is_folded(const struct fold *fold, const struct site *site)
{
	if (site_is_function(site))
		return patterns_match_name(fold->patterns, site->name, site->category->name);
	return site->id && patterns_match(fold->patterns, site->category->name);
}

static uint32_t name_of(struct fold *fold, const struct event *event)
{
	GString *text = g_string_assign(fold->stem, KEY_PREFIX);
	const char *stem;
	uint32_t known;

	g_string_append_uri_escaped(text, event->site->category->name,
				    " !\"#$&'()*+,:;<=>?@[\\]^`{|}", true);
	stem = text_append_valid(g_string_append_c(text, '/'), event_name(event))->str;
	known = GPOINTER_TO_UINT(g_hash_table_lookup(fold->names, stem));
	if (known || text->len > STEM_MAX || fold->blanks->len == NAMES_MAX)
		return known ? known : NAME_KEPT;

	g_ptr_array_add(fold->blanks,
			add_blank(add_blank(g_byte_array_new(), stem, KEY_COUNT), stem, KEY_SELF));
	g_hash_table_insert(fold->names, g_strdup(stem), GUINT_TO_POINTER(fold->blanks->len - 1));
	return fold->blanks->len - 1;
}

static uint32_t classify(struct fold *fold, const struct fold_track *track,
			 const struct event *event)
{
	uint32_t *known = relay_site_word(&track->base, event->site);

	if (G_UNLIKELY(*known == NAME_UNKNOWN)) {
		struct event literal = { .site = event->site };

		*known = is_folded(fold, event->site) ? name_of(fold, &literal) : NAME_KEPT;
	}
	return G_UNLIKELY(event->name.bytes) && *known != NAME_KEPT ? name_of(fold, event) : *known;
}

static struct row *add_row(struct fold_track *track, uint32_t name)
{
	uint32_t *entry;

	if (!track->rows) {
		track->rows = g_array_new(false, false, sizeof(struct row));
		track->row_of_name = g_array_new(false, true, sizeof(uint32_t));
	}
	if (name >= track->row_of_name->len)
		g_array_set_size(track->row_of_name, name + 1);

	entry = &g_array_index(track->row_of_name, uint32_t, name);
	g_array_append_vals(track->rows, &(struct row){ .name = name, .shadowed = *entry }, 1);
	*entry = track->rows->len;
	return &g_array_index(track->rows, struct row, *entry - 1);
}

/* In the innermost table, or nullptr. */
static inline struct row *known_row(const struct fold_track *track, uint32_t name)
{
	uint32_t entry = G_LIKELY(track->rows && name < track->row_of_name->len)
				 ? g_array_index(track->row_of_name, uint32_t, name)
				 : 0;

	return G_LIKELY(entry > track->first_row)
		       ? &g_array_index(track->rows, struct row, entry - 1)
		       : nullptr;
}

/* There must be room for the frame. */
static inline void begin_folded(struct fold *fold, struct fold_track *track, uint32_t name)
{
	track->frames[track->depth++] = (struct frame){ .name = name };
	fold->events++;
}

static inline void add_child(struct fold_track *track, uint64_t start, uint64_t end)
{
	track->last = end;
	if (track->depth > 0)
		track->frames[track->depth - 1].children += end - start;
}

/* Returns the span's frame. */
static inline const struct frame *pop(struct fold_track *track, const struct event *end)
{
	const struct frame *frame = &track->frames[--track->depth];

	add_child(track, end->start, end->time);
	return frame;
}

static inline void end_folded(struct fold_track *track, struct row *row, const struct event *end)
{
	row->count++;
	row->self += end->time - end->start - pop(track, end)->children;
}

static uint32_t row_count(const struct fold_track *track)
{
	return track->rows ? track->rows->len : 0;
}

static void drop_rows(struct fold_track *track, uint32_t first)
{
	while (row_count(track) > first) {
		const struct row *row = &g_array_index(track->rows, struct row, --track->rows->len);

		g_array_index(track->row_of_name, uint32_t, row->name) = row->shadowed;
	}
}

static void append_row(struct fold *fold, const struct row *row)
{
	const GByteArray *blank = fold->blanks->pdata[row->name];
	unsigned start = fold->extras->len;
	uint8_t *bytes = g_byte_array_append(fold->extras, blank->data, blank->len)->data + start;

	/* The first key's size says where its value is. A row with only one then overwrites it. */
	store64(bytes + 4 + 1 + bytes[4], row->count);
	store64(bytes + blank->len - sizeof(uint64_t), row->self);
}

static void send_instant(struct fold *fold, const struct fold_track *track, struct sink *sink)
{
	struct event event = {
		.time = track->last,
		.thread = track->base.thread,
		.track = track->base.track,
		.site = &site_folded,
		.kind = EVENT_INSTANT,
		.extras = fold->extras->data,
		.extras_size = fold->extras->len,
	};

	if (sink && event.extras_size > 0)
		sink->event(sink, &event);
	g_byte_array_set_size(fold->extras, 0);
}

/* Leaves the last of rows `first` to `end` in `fold->extras`, and sends what does not fit there. */
static void gather(struct fold *fold, const struct fold_track *track, uint32_t first, uint32_t end,
		   struct sink *sink)
{
	g_byte_array_set_size(fold->extras, 0);
	for (uint32_t i = first; i < end; i++) {
		if (fold->extras->len > TABLE_SIZE_MAX)
			send_instant(fold, track, sink);
		append_row(fold, &g_array_index(track->rows, struct row, i));
	}
}

/* One instant for each table, as two tables may have the same keys. */
static void send_tables(struct fold *fold, const struct fold_track *track, struct sink *sink)
{
	uint32_t first = track->first_row, end = row_count(track);

	for (unsigned i = track->depth;; i--) {
		if (i > 0 && track->frames[i - 1].name != NAME_KEPT)
			continue;

		gather(fold, track, first, end, sink);
		send_instant(fold, track, sink);
		if (i == 0)
			break;
		end = first;
		first = track->frames[i - 1].outer_first_row;
	}
}

static void flush_own_sums(struct fold *fold, struct fold_track *track)
{
	if (track->kept_depth == 0 && row_count(track) > 0) {
		send_tables(fold, track, fold->relay.next);
		drop_rows(track, 0);
	}
}

static void take_begin(struct fold *fold, struct fold_track *track, const struct event *event)
{
	uint32_t name = classify(fold, track, event);

	if (track->depth == track->room) {
		track->room = MAX(4, 2 * track->room);
		track->frames = g_renew(struct frame, track->frames, track->room);
	}
	if (G_LIKELY(name != NAME_KEPT)) {
		begin_folded(fold, track, name);
		return;
	}

	/* Once it is open they would seem to be its own. Its begin is the track's latest time. */
	track->last = event->time;
	flush_own_sums(fold, track);
	track->frames[track->depth++] =
		(struct frame){ .name = name, .outer_first_row = track->first_row };
	track->first_row = row_count(track);
	track->kept_depth++;
	relay_send(&fold->relay, event);
}

G_GNUC_NO_INLINE static void end_kept(struct fold *fold, struct fold_track *track,
				      const struct frame *frame, const struct event *event)
{
	struct event end = *event;

	if (row_count(track) > track->first_row) {
		gather(fold, track, track->first_row, row_count(track), fold->relay.next);
		g_byte_array_prepend(fold->extras, event->extras, event->extras_size);
		end.extras = fold->extras->data;
		end.extras_size = fold->extras->len;
	}
	drop_rows(track, track->first_row);
	track->first_row = frame->outer_first_row;
	track->kept_depth--;
	relay_send(&fold->relay, &end);
}

static void take_end(struct fold *fold, struct fold_track *track, const struct event *event)
{
	uint32_t name = track->frames[track->depth - 1].name;
	struct row *row;

	if (name == NAME_KEPT) {
		end_kept(fold, track, pop(track, event), event);
		return;
	}

	if (event->flags & EVENT_TRUNCATED)
		name = NAME_TRUNCATED;
	else
		fold->events++;
	row = known_row(track, name);
	end_folded(track, row ? row : add_row(track, name), event);
}

G_GNUC_NO_INLINE static void take_any(struct fold *fold, const struct event *event)
{
	struct fold_track *track;

	if (event->kind > EVENT_END || (event->track && event->track->kind == TRACK_ASYNC)) {
		relay_send(&fold->relay, event);
		return;
	}

	track = (struct fold_track *)relay_track(&fold->relay, event->thread, event->track);
	if (event->kind == EVENT_BEGIN)
		take_begin(fold, track, event);
	else
		take_end(fold, track, event);
}

/* A span that folds as one before it did makes no call. */
static void on_event(struct sink *sink, const struct event *event)
{
	struct fold *fold = (struct fold *)sink;
	struct fold_track *track =
		(struct fold_track *)relay_known_track(&fold->relay, event->thread);
	struct row *row;
	uint32_t name;
	bool is_simple = track && !event->track && !event->name.bytes && !event->flags;

	if (is_simple && event->kind == EVENT_BEGIN && track->depth < track->room &&
	    (name = relay_known_word(&track->base, event->site)) >= NAME_FIRST) {
		begin_folded(fold, track, name);
	} else if (is_simple && event->kind == EVENT_END &&
		   (row = known_row(track, track->frames[track->depth - 1].name))) {
		end_folded(track, row, event);
		fold->events++;
	} else {
		take_any(fold, event);
	}
}

static bool on_leaf(struct sink *sink, const struct thread *thread, const struct site *site,
		    uint64_t start, uint64_t end)
{
	struct fold *fold = (struct fold *)sink;
	struct fold_track *track = (struct fold_track *)relay_known_track(&fold->relay, thread);
	struct row *row = track ? known_row(track, relay_known_word(&track->base, site)) : nullptr;

	if (!row)
		return false;

	add_child(track, start, end);
	row->count++;
	row->self += end - start;
	fold->events += 2;
	return true;
}

static void retire(struct relay *relay, struct relay_track *base)
{
	struct fold_track *track = (struct fold_track *)base;

	send_tables((struct fold *)relay, track, relay->next);
	g_free(track->frames);
	if (track->rows) {
		g_array_unref(track->rows);
		g_array_unref(track->row_of_name);
	}
}

struct fold *fold_new(const char *patterns, struct sink *next)
{
	struct fold *fold = g_new(struct fold, 1);

	*fold = (struct fold){
		.relay = { .sink = { .event = on_event, .leaf = on_leaf },
			   .next = next,
			   .track_size = sizeof(struct fold_track),
			   .retire = retire },
		.patterns = g_strdup(patterns),
		.blanks = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref),
		.names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
		.stem = g_string_new(nullptr),
		.extras = g_byte_array_new(),
	};
	while (fold->blanks->len < NAME_FIRST)
		g_ptr_array_add(fold->blanks, add_blank(g_byte_array_new(), KEY_TRUNCATED, ""));
	relay_init(&fold->relay);
	return fold;
}

void fold_free(struct fold *fold)
{
	if (!fold)
		return;

	relay_free(&fold->relay);
	g_hash_table_unref(fold->names);
	g_ptr_array_unref(fold->blanks);
	g_byte_array_unref(fold->extras);
	g_string_free(fold->stem, true);
	g_free(fold->patterns);
	g_free(fold);
}

struct sink *fold_sink(struct fold *fold)
{
	return &fold->relay.sink;
}

uint64_t fold_events(const struct fold *fold)
{
	return fold ? fold->events : 0;
}

void fold_flush(struct fold *fold)
{
	g_autoptr(GPtrArray) tracks = relay_tracks(&fold->relay);

	for (unsigned i = 0; i < tracks->len; i++)
		flush_own_sums(fold, tracks->pdata[i]);
}

void fold_show(struct fold *fold, struct sink *sink)
{
	g_autoptr(GPtrArray) tracks = relay_tracks(&fold->relay);

	for (unsigned i = 0; i < tracks->len; i++)
		send_tables(fold, tracks->pdata[i], sink);
}

static bool strip_suffix(struct text *text, const char *suffix)
{
	size_t size = strlen(suffix);
	bool has_it =
		text->size >= size && memcmp(text->bytes + text->size - size, suffix, size) == 0;

	text->size -= has_it ? size : 0;
	return has_it;
}

bool fold_key_parse(struct text key, struct fold_key *ret)
{
	const size_t prefix = sizeof(KEY_PREFIX) - 1;
	g_autofree char *category = nullptr;
	const char *slash;

	if (key.size <= prefix || memcmp(key.bytes, KEY_PREFIX, prefix) != 0)
		return false;

	*ret = (struct fold_key){ .field = FOLD_TRUNCATED_NS, .name = { "", 0 } };
	if (key.size == sizeof(KEY_TRUNCATED) - 1 &&
	    memcmp(key.bytes, KEY_TRUNCATED, key.size) == 0)
		return true;

	ret->field = strip_suffix(&key, KEY_COUNT) ? FOLD_COUNT : FOLD_SELF_NS;
	if (ret->field == FOLD_SELF_NS && !strip_suffix(&key, KEY_SELF))
		return false;

	slash = memchr(key.bytes, '/', key.size);
	category = slash ? g_uri_unescape_segment(key.bytes + prefix, slash, nullptr) : nullptr;
	if (!category)
		return false;

	g_strlcpy(ret->category, category, sizeof(ret->category));
	ret->name = (struct text){ slash + 1, (size_t)(key.bytes + key.size - slash - 1) };
	return true;
}
