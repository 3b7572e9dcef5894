/*
 * The open spans of one track, and the rules by which they close.
 *
 * Besides real spans it holds ghosts: spans that no sink will see, because their begin was lost,
 * unwanted or too deep, but that are there to take their own end, so that it closes nothing else.
 */
#pragma once

#include "proto/event/event.h"
#include "proto/event/filter.h"

/* Where the events of all tracks go. */
struct outlet {
	struct sink *sink;
	struct filter filter;
	struct totals totals;
	uint64_t early; /* events that were over before filter.since */
};

enum span_state {
	SPAN_SHOWN, /* the sink has had its begin */
	SPAN_HELD,  /* until it proves to reach the window and to be long enough */
	SPAN_GHOST,
	SPAN_LOST, /* a ghost whose end counts as lost, as its begin did */
};

/* A copy of a begin's extras. */
struct saved {
	struct text name; /* among them */
	uint32_t size;
	uint8_t extras[];
};

struct span {
	const struct category *category; /* nullptr once switched off: no end matches it */
	const struct site *site;
	uint64_t time, context, group;
	struct saved *saved; /* if it is held or has a run-time name */
	GByteArray *notes;   /* from annotations */
	uint32_t count;      /* of a ghost: how many it stands for */
	uint8_t state, flags, note_flags;
};

struct stack {
	struct track track;    /* of kind 0 for a thread's own */
	struct thread *thread; /* for a shared track, the latest to use it */
	struct span *spans;
	uint32_t depth, room;
	uint32_t real, shown; /* spans that are not ghosts; those of them that are not held */
	uint32_t switched_off, lost;
	uint64_t last;
	uint64_t gap_until; /* of a fiber: the end of a gap in which some thread ran it */
	uint64_t too_deep;  /* not reported yet */
	bool used;          /* the sink has had one of the program's events */
	bool unsure;        /* a gap left it unknown how many spans are open */
};

enum end_result {
	END_TAKEN,
	END_UNMATCHED,
	END_LOST, /* its begin was lost */
};

void stack_free(struct stack *stack);

/* Makes an empty one as good as new, but for its room. */
static inline void stack_renew(struct stack *stack, enum track_kind kind, const char *name)
{
	stack->track = (struct track){ .kind = kind, .name = name };
	stack->last = stack->gap_until = stack->too_deep = 0;
	stack->used = stack->unsure = false;
}

/* Sends the stack's spans, all held, to an empty one; `selection` and the filter pick among them.
 */
void stack_copy(struct stack *to, const struct stack *from, const struct outlet *outlet,
		const struct selection *selection);

void stack_begin(struct stack *stack, struct outlet *outlet, struct event *event);
void stack_add_ghosts(struct stack *stack, struct outlet *outlet, const struct category *category,
		      enum span_state state, uint32_t count);
/* `event` has the site of the end; with `by_name`, a span with that site's name is preferred. */
enum end_result stack_end(struct stack *stack, struct outlet *outlet, struct event *event,
			  bool by_name);
/* False if the span's begin was lost, and so this is lost too. */
bool stack_annotate(struct stack *stack, struct outlet *outlet, const struct event *event);

/* Closes the `count` innermost spans of a category, whose ends were lost at `time` or later. */
void stack_lose_ends(struct stack *stack, struct outlet *outlet, const struct category *category,
		     uint32_t count, uint64_t time);
void stack_truncate_all(struct stack *stack, struct outlet *outlet, uint64_t time);
void stack_switch_off(struct stack *stack, struct outlet *outlet, const struct category *category,
		      uint64_t time);

/* When the outermost held span began, or UINT64_MAX. */
uint64_t stack_held_since(const struct stack *stack);
/* Sends the begins of the held spans that started no later than `time`. */
void stack_show(struct stack *stack, struct outlet *outlet, uint64_t time);
/* Sends all that is still kept back, since no more events will come. */
void stack_abandon(struct stack *stack, struct outlet *outlet);

/* Sends one of tracedd's own instants, with one argument. */
void stack_notice(struct stack *stack, struct outlet *outlet, const struct site *site,
		  uint64_t time, const char *key, uint64_t value);

static inline void stack_send(struct stack *stack, struct outlet *outlet, struct event *event)
{
	event->thread = stack->thread;
	event->track = stack->track.kind ? &stack->track : nullptr;
	outlet->sink->event(outlet->sink, event);
}

/* For the program's own events, which count. */
static inline void stack_emit(struct stack *stack, struct outlet *outlet, struct event *event)
{
	stack->used = true;
	outlet->totals.events++;
	stack_send(stack, outlet, event);
}

/* For stack_push() alone. */
void stack_grow(struct stack *stack);

static inline struct span *stack_push(struct stack *stack)
{
	if (G_UNLIKELY(stack->depth == stack->room))
		stack_grow(stack);
	return &stack->spans[stack->depth++];
}

/*
 * Shortcuts for a stack that shows all its spans. They only keep the books, and return false or
 * nullptr for anything that needs stack_begin() or stack_end().
 */
static inline bool stack_push_shown(struct stack *stack, const struct site *site, uint64_t time,
				    const struct label *label)
{
	if (G_UNLIKELY(stack->depth >= TRACK_DEPTH_MAX))
		return false;

	*stack_push(stack) = (struct span){ site->category, site,         time,
					    label->context, label->group, .state = SPAN_SHOWN };
	stack->real++;
	stack->shown++;
	return true;
}

static inline const struct span *stack_pop_shown(struct stack *stack, const struct site *site)
{
	const struct span *span;

	if (G_UNLIKELY(stack->depth == 0))
		return nullptr;

	span = &stack->spans[stack->depth - 1];
	if (G_UNLIKELY(span->category != site->category || span->state != SPAN_SHOWN ||
		       ((uintptr_t)span->saved | (uintptr_t)span->notes)))
		return nullptr;

	stack->depth--;
	stack->real--;
	stack->shown--;
	return span;
}
