/*
 * The Merlin algorithm (Hertz and others): when each object of one heap became unreachable.
 *
 * An object is stamped whenever it may be losing a reference, and passes its stamp on to what it
 * points to once its own is final. That is when it is freed and so are all that point to it, which
 * allows sweeping in any order and at any time.
 */
#pragma once

#include "proto/heap/addresses.h"
#include "proto/heap/objects.h"

struct merlin {
	struct moment now;
	/* Every object and pointer is known, so one that is announced is also reachable. */
	bool is_whole;
	/* Gets each allocated or preexisting object once, with its final stamp. */
	void (*settled)(void *context, const struct object *object);
	void *context;

	struct objects objects;
	struct addresses addresses;
	struct indexes roots;   /* since the last allocation */
	GHashTable *scopes;     /* of struct scope */
	struct indexes waiting; /* freed, but still pointed to */
	size_t waiting_limit;
	struct indexes work;
};

void merlin_init(struct merlin *merlin, void (*settled)(void *, const struct object *),
		 void *context);
void merlin_free(struct merlin *merlin);

static inline struct object *merlin_object(const struct merlin *merlin, uint32_t index)
{
	return &merlin->objects.all[index];
}

/*
 * These two return the object, for the caller to fill in its size and class. Whatever was at the
 * address has been freed, though an unknown object may be there to be announced.
 */
struct object *merlin_allocate(struct merlin *merlin, uint64_t address, uint64_t ns);
struct object *merlin_announce(struct merlin *merlin, uint64_t address, uint64_t ns);

void merlin_store(struct merlin *merlin, uint64_t address, uint64_t offset, uint64_t value);
void merlin_root(struct merlin *merlin, uint64_t address);
void merlin_hold(struct merlin *merlin, uint64_t address, uint64_t scope_id);
void merlin_release(struct merlin *merlin, uint64_t scope_id);
/* For an object that the caller has taken out of `addresses`. */
void merlin_sweep(struct merlin *merlin, uint32_t index, uint64_t ns);
/* Settles all objects, freed or not, and forgets them. */
void merlin_settle_all(struct merlin *merlin);

/* Appends the objects that handles and the roots since the last allocation hold. */
void merlin_list_roots(const struct merlin *merlin, struct indexes *ret);
