/* Follows the records of malloc and its family, in memory that grows with live blocks and stacks.
 */
#pragma once

#include "proto/heap/record.h"
#include "shm/malloc_record.h"

struct malloc_sums {
	uint64_t count, bytes;
};

struct malloc_figures {
	struct malloc_sums allocated, freed;
	/* Freed before their thread allocated anything else. */
	struct malloc_sums temporary;
	uint64_t largest_temporary;
	uint64_t held, peak; /* in bytes, of programs that still run */
};

/* Stacks that go through the same functions are one, in whichever process and from whichever line.
 */
struct malloc_stack {
	const struct malloc_stack *parent; /* nullptr for the root, which has no function */
	const char *function;              /* the same pointer for the same name */
	uint32_t number;                   /* from 1 */
	struct malloc_figures figures;
};

/* The allocations whose innermost span had this name. */
struct malloc_span {
	char *name;
	uint32_t number; /* 0 for those outside any span */
	struct malloc_figures figures;
};

/* One program image's share of a stack. */
struct malloc_place {
	struct malloc_stack *stack;
	struct malloc_balance {
		struct malloc_sums allocated, freed;
	} now, at_peak;
	uint64_t peaks_seen; /* `at_peak` is only brought up to date when `now` changes */
};

/* A program, from its start, fork or exec to its exit or exec. */
struct malloc_image {
	struct process *process;
	uint64_t time, peak_time; /* of its last record, and of the peak */
	uint64_t held, peak;
	GArray *places; /* of struct malloc_place */
	void *word;     /* the observer's */
};

struct malloc_module {
	char *path;
	GBytes *build_id;
};

/* Any of these may be nullptr. */
struct malloc_observer {
	/* The function that a return address is in, to g_free(), or nullptr if it has no name. */
	char *(*name)(struct malloc_observer *observer, const struct malloc_module *module,
		      uint64_t address);
	void (*changed)(struct malloc_observer *observer, struct malloc_image *image);
	void (*ended)(struct malloc_observer *observer, struct malloc_image *image);
};

struct malloc_profile {
	struct sink sink;
	struct malloc_figures total;
	uint64_t n_images;
	GPtrArray *stacks; /* by number, from the root at 0; a parent comes before its children */
	GPtrArray *spans;  /* by number */
};

/* Borrows `observer`, which may be nullptr. */
struct malloc_profile *malloc_profile_new(struct malloc_observer *observer);
/* Ends the images that are still open. */
void malloc_profile_finish(struct malloc_profile *public);
void malloc_profile_free(struct malloc_profile *public);

/* Its functions from the outermost in, with semicolons between them. */
char *malloc_stack_name(const struct malloc_stack *stack);
