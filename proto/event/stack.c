#include "proto/event/stack.h"

enum {
	ENTRIES_MAX = 4096, /* ghosts merge, so only a pathological program gets near it */
	NOTES_MAX = 64 * 1024,
};

static bool is_ghost(const struct span *span)
{
	return span->state >= SPAN_GHOST;
}

static void clear_span(struct span *span)
{
	if (G_UNLIKELY(span->saved || span->notes)) {
		g_clear_pointer(&span->saved, g_free);
		g_clear_pointer(&span->notes, g_byte_array_unref);
	}
}

void stack_free(struct stack *stack)
{
	for (uint32_t i = 0; i < stack->depth; i++)
		clear_span(&stack->spans[i]);
	g_free(stack->spans);
	thread_unref(stack->thread);
}

void stack_grow(struct stack *stack)
{
	stack->room = MAX(1, stack->room * 2);
	stack->spans = g_renew(struct span, stack->spans, stack->room);
}

static void remove_span(struct stack *stack, struct span *span)
{
	struct span *end = stack->spans + --stack->depth;

	if (G_UNLIKELY(span != end))
		memmove(span, span + 1, (size_t)(end - span) * sizeof(*span));
}

static void keep_bytes(GByteArray **array, const uint8_t *bytes, uint32_t size)
{
	if (size > 0)
		*array = g_byte_array_append(*array ? *array : g_byte_array_sized_new(size), bytes,
					     size);
}

/* `name` has no bytes, or they are among the extras. */
static struct saved *save(const uint8_t *extras, uint32_t size, struct text name)
{
	struct saved *saved = g_malloc(sizeof(*saved) + size);

	*saved = (struct saved){ name, size };
	memcpy(saved->extras, extras, size);
	if (name.bytes)
		saved->name.bytes = (char *)saved->extras + (name.bytes - (const char *)extras);
	return saved;
}

/* An async operation's id is its track's, and needs no copy. */
static bool is_only_id(const struct stack *stack, const struct event *event)
{
	return stack->track.kind == TRACK_ASYNC && event->extras_size == EXTRA_WORD_SIZE &&
	       event->extras[0] == EXTRA_ID;
}

static void describe(const struct span *span, struct event *event)
{
	event->site = span->site;
	event->context = span->context;
	event->group = span->group;
	event->name = span->saved ? span->saved->name : (struct text){ nullptr, 0 };
}

void stack_notice(struct stack *stack, struct outlet *outlet, const struct site *site,
		  uint64_t time, const char *key, uint64_t value)
{
	uint8_t extras[EXTRA_WORD_SIZE + 1 + EVENT_KEY_MAX];
	struct event event = {
		.time = time, .kind = EVENT_INSTANT, .site = site, .extras = extras
	};

	event.extras_size = (uint32_t)(extra_put_count(extras, key, value) - extras);
	stack_send(stack, outlet, &event);
}

static void show_below(struct stack *stack, struct outlet *outlet, const struct span *end,
		       uint64_t time)
{
	for (struct span *span = stack->spans; span < end && stack->shown < stack->real; span++) {
		struct event event = { .time = span->time,
				       .kind = EVENT_BEGIN,
				       .flags = span->flags };
		uint8_t id[EXTRA_WORD_SIZE];

		if (span->state != SPAN_HELD)
			continue;
		if (span->time > time)
			break;

		describe(span, &event);
		if (span->saved) {
			event.extras = span->saved->extras;
			event.extras_size = span->saved->size;
		} else if (stack->track.kind == TRACK_ASYNC) {
			store64(store32(id, EXTRA_ID), stack->track.id);
			event.extras = id;
			event.extras_size = sizeof(id);
		}
		span->state = SPAN_SHOWN;
		stack->shown++;
		stack_emit(stack, outlet, &event);
	}
}

void stack_show(struct stack *stack, struct outlet *outlet, uint64_t time)
{
	if (stack->shown < stack->real)
		show_below(stack, outlet, stack->spans + stack->depth, time);
}

uint64_t stack_held_since(const struct stack *stack)
{
	for (uint32_t i = 0; i < stack->depth && stack->shown < stack->real; i++)
		if (stack->spans[i].state == SPAN_HELD)
			return stack->spans[i].time;
	return UINT64_MAX;
}

static void add_ghosts(struct stack *stack, const struct category *category, enum span_state state,
		       uint32_t count)
{
	/* Order matters only within a category, so any of the ghosts on top can take these in. */
	for (uint32_t i = stack->depth; i-- > 0 && is_ghost(&stack->spans[i]);) {
		struct span *span = &stack->spans[i];

		if (span->category != category)
			continue;
		if (span->state != state)
			break;
		span->count += MIN(count, UINT32_MAX - span->count);
		return;
	}

	*stack_push(stack) =
		(struct span){ .category = category, .count = count, .state = (uint8_t)state };
	stack->lost += state == SPAN_LOST;
}

void stack_add_ghosts(struct stack *stack, struct outlet *outlet, const struct category *category,
		      enum span_state state, uint32_t count)
{
	if (stack->depth >= ENTRIES_MAX)
		stack_truncate_all(stack, outlet, stack->last);
	add_ghosts(stack, category, state, count);
}

void stack_begin(struct stack *stack, struct outlet *outlet, struct event *event)
{
	bool hold = event->time < outlet->filter.since || outlet->filter.min_duration;
	struct span *span;

	event->time = stack->last = MAX(event->time, stack->last);
	if (G_UNLIKELY(stack->real == TRACK_DEPTH_MAX)) {
		if (event->time < outlet->filter.since)
			outlet->early++;
		else
			stack->too_deep++;
		stack_add_ghosts(stack, outlet, event->site->category, SPAN_GHOST, 1);
		return;
	}

	if (!hold)
		stack_show(stack, outlet, UINT64_MAX);

	span = stack_push(stack);
	*span = (struct span){
		.category = event->site->category,
		.site = event->site,
		.time = event->time,
		.context = event->context,
		.group = event->group,
		.state = hold ? SPAN_HELD : SPAN_SHOWN,
		.flags = event->flags,
	};
	stack->real++;
	if (G_UNLIKELY(event->extras_size) && (hold || event->name.bytes) &&
	    !is_only_id(stack, event))
		span->saved = save(event->extras, event->extras_size, event->name);

	if (!hold) {
		stack->shown++;
		stack_emit(stack, outlet, event);
	}
}

static void report_too_deep(struct stack *stack, struct outlet *outlet)
{
	if (G_UNLIKELY(stack->too_deep)) {
		outlet->totals.too_deep += stack->too_deep;
		stack_notice(stack, outlet, &site_too_deep, stack->last, "count", stack->too_deep);
		stack->too_deep = 0;
	}
}

/* Ends the innermost real span at `stack->last`, with `end` nullptr as truncated. */
static void end_span(struct stack *stack, struct outlet *outlet, struct span *span,
		     struct event *end)
{
	struct event truncated;

	if (span->state == SPAN_HELD) {
		if (stack->last < outlet->filter.since)
			outlet->early += end ? 2 : 1;
		else if (stack->last - span->time >= outlet->filter.min_duration ||
			 (!end && !site_is_function(span->site)))
			show_below(stack, outlet, span + 1, UINT64_MAX);
	}

	if (span->state == SPAN_SHOWN) {
		struct event *event = end ? end : &truncated;

		if (!end)
			truncated = (struct event){ .kind = EVENT_END, .flags = EVENT_TRUNCATED };
		event->time = stack->last;
		event->start = span->time;
		describe(span, event);
		if (G_UNLIKELY(span->notes)) {
			keep_bytes(&span->notes, event->extras, event->extras_size);
			event->extras = span->notes->data;
			event->extras_size = span->notes->len;
		}
		event->flags |= span->note_flags;

		report_too_deep(stack, outlet);
		outlet->totals.events += end != nullptr;
		stack_send(stack, outlet, event);
		stack->shown--;
	}
	stack->real--;
	stack->switched_off -= !span->category;
	clear_span(span);
}

/* Truncates the real spans above `floor`, leaving ghosts for their ends if those may still come. */
static void cut_above(struct stack *stack, struct outlet *outlet, const struct span *floor,
		      bool ends_may_come)
{
	for (struct span *span = stack->spans + stack->depth - 1; span > floor; span--) {
		if (is_ghost(span))
			continue;

		end_span(stack, outlet, span, nullptr);
		if (span->category && ends_may_come)
			*span = (struct span){ .category = span->category,
					       .count = 1,
					       .state = SPAN_GHOST };
		else
			remove_span(stack, span);
	}
}

/* A span that was switched off stays only while real ones are open inside it. */
static void settle(struct stack *stack, struct outlet *outlet)
{
	for (uint32_t i = stack->depth; i-- > 0 && stack->switched_off > 0;) {
		struct span *span = &stack->spans[i];

		if (is_ghost(span))
			continue;
		if (span->category)
			break;
		end_span(stack, outlet, span, nullptr);
		remove_span(stack, span);
	}
}

static bool has_real_above(const struct stack *stack, const struct span *span)
{
	while (++span < stack->spans + stack->depth)
		if (!is_ghost(span))
			return true;
	return false;
}

/*
 * A function may begin a span that outlasts it. Recording functions must not change the program's
 * own spans, so the function stays open around that one, as if switched off.
 */
static void outlast(struct stack *stack, struct outlet *outlet, struct span *function)
{
	uint8_t extra[EXTRA_WORD_SIZE + 1 + EVENT_KEY_MAX];
	uint8_t *end = extra_put_count(extra, "returned_after_ns", stack->last - function->time);

	keep_bytes(&function->notes, extra, (uint32_t)(end - extra));
	function->category = nullptr;
	stack->switched_off++;
	if (stack->last < outlet->filter.since)
		outlet->early++;
	else
		outlet->totals.events += function->state == SPAN_SHOWN;
}

static void close_span(struct stack *stack, struct outlet *outlet, struct span *span,
		       struct event *end)
{
	if (G_UNLIKELY(is_ghost(span))) {
		if (--span->count == 0) {
			stack->lost -= span->state == SPAN_LOST;
			remove_span(stack, span);
		}
		return;
	}

	if (G_UNLIKELY(span != stack->spans + stack->depth - 1) && has_real_above(stack, span)) {
		bool unwound = end && strcmp(end->site->name, FUNCTION_UNWOUND) == 0;

		if (end && !unwound && site_is_function(span->site)) {
			outlast(stack, outlet, span);
			return;
		}
		cut_above(stack, outlet, span, !unwound);
	}
	end_span(stack, outlet, span, end);
	remove_span(stack, span);
	if (G_UNLIKELY(stack->switched_off))
		settle(stack, outlet);
}

static struct span *innermost(struct stack *stack, const struct category *category)
{
	for (uint32_t i = stack->depth; i-- > 0;)
		if (G_LIKELY(stack->spans[i].category == category))
			return &stack->spans[i];
	return nullptr;
}

/* A ghost has no name, and so may be the one. */
static struct span *innermost_named(struct stack *stack, const struct site *site)
{
	for (uint32_t i = stack->depth; i-- > 0;)
		if (is_ghost(&stack->spans[i]) ||
		    strcmp(stack->spans[i].site->name, site->name) == 0)
			return &stack->spans[i];
	return innermost(stack, site->category);
}

enum end_result stack_end(struct stack *stack, struct outlet *outlet, struct event *event,
			  bool by_name)
{
	struct span *span = by_name && stack->depth > 1 ? innermost_named(stack, event->site)
							: innermost(stack, event->site->category);
	enum end_result result = END_TAKEN;

	stack->last = MAX(event->time, stack->last);
	if (G_UNLIKELY(!span))
		return stack->unsure ? END_LOST : END_UNMATCHED;

	if (G_UNLIKELY(is_ghost(span)))
		result = span->state == SPAN_LOST ? END_LOST : END_UNMATCHED;
	close_span(stack, outlet, span, event);
	return result;
}

/* Only an end can add arguments to a span, so without one they get an instant of their own. */
static void flush_notes(struct stack *stack, struct outlet *outlet, struct span *span)
{
	struct event event = {
		.time = stack->last,
		.kind = EVENT_INSTANT,
		.flags = span->note_flags,
		.site = &site_annotations,
		.extras = span->notes->data,
		.extras_size = span->notes->len,
	};

	if (span->state == SPAN_SHOWN)
		stack_send(stack, outlet, &event);
	span->note_flags = span->state == SPAN_SHOWN ? 0 : EVENT_CUT;
	g_clear_pointer(&span->notes, g_byte_array_unref);
}

bool stack_annotate(struct stack *stack, struct outlet *outlet, const struct event *event)
{
	struct span *span = innermost(stack, event->site->category);

	stack->last = MAX(event->time, stack->last);
	if (span ? span->state == SPAN_LOST : stack->unsure)
		return false;
	if (event->time < outlet->filter.since)
		outlet->early++;
	if (!span || is_ghost(span))
		return true;

	if (span->notes && span->notes->len + event->extras_size > NOTES_MAX)
		flush_notes(stack, outlet, span);
	keep_bytes(&span->notes, event->extras, event->extras_size);
	span->note_flags |= event->flags;
	outlet->totals.events += event->time >= outlet->filter.since;
	return true;
}

void stack_lose_ends(struct stack *stack, struct outlet *outlet, const struct category *category,
		     uint32_t count, uint64_t time)
{
	struct span *span;

	stack->last = MAX(time, stack->last);
	while (count > 0 && (span = innermost(stack, category))) {
		uint32_t at_once = is_ghost(span) ? MIN(count, span->count) : 1;

		span->count -= at_once - 1;
		count -= at_once;
		close_span(stack, outlet, span, nullptr);
	}
}

void stack_truncate_all(struct stack *stack, struct outlet *outlet, uint64_t time)
{
	stack->last = MAX(time, stack->last);
	for (; stack->depth > 0; stack->depth--)
		if (!is_ghost(&stack->spans[stack->depth - 1]))
			end_span(stack, outlet, &stack->spans[stack->depth - 1], nullptr);
	stack->lost = 0;
	stack->unsure = true;
}

void stack_switch_off(struct stack *stack, struct outlet *outlet, const struct category *category,
		      uint64_t time)
{
	struct span *span;

	while ((span = innermost(stack, category))) {
		stack->last = MAX(time, stack->last);
		if (is_ghost(span)) {
			span->count = 1;
			close_span(stack, outlet, span, nullptr);
		} else {
			span->category = nullptr;
			stack->switched_off++;
		}
	}
	settle(stack, outlet);
}

void stack_abandon(struct stack *stack, struct outlet *outlet)
{
	stack_show(stack, outlet, UINT64_MAX);
	report_too_deep(stack, outlet);
	for (uint32_t i = 0; i < stack->depth; i++)
		if (stack->spans[i].notes)
			flush_notes(stack, outlet, &stack->spans[i]);
}

void stack_copy(struct stack *to, const struct stack *from, const struct outlet *outlet,
		const struct selection *selection)
{
	to->last = from->last;
	to->unsure = from->unsure;
	to->gap_until = from->gap_until;

	for (size_t i = 0; i < from->depth; i++) {
		const struct span *span = &from->spans[i];
		const struct category *category =
			is_ghost(span) ? span->category : span->site->category;
		struct span *copy;

		if (!selection_has(selection, category->index))
			continue;
		if (is_ghost(span)) {
			add_ghosts(to, category, span->state, span->count);
			continue;
		}
		if (!filter_wants_label(&outlet->filter, span->context, span->group) ||
		    span->time > outlet->filter.until) {
			if (span->category)
				add_ghosts(to, category, SPAN_GHOST, 1);
			continue;
		}

		copy = stack_push(to);
		*copy = *span;
		if (span->saved)
			copy->saved =
				save(span->saved->extras, span->saved->size, span->saved->name);
		copy->notes = nullptr;
		if (span->notes)
			keep_bytes(&copy->notes, span->notes->data, span->notes->len);
		to->real++;
		to->switched_off += !span->category;
	}
}
