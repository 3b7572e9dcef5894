/* Turns each program image's stack ids into stacks of named functions, which all images share. */
#pragma once

#include "proto/heap/malloc.h"

struct malloc_tree {
	GPtrArray *stacks;
	GHashTable *children;
	GStringChunk *functions;
};

struct malloc_names {
	struct malloc_tree *tree;
	GHashTable *modules, *locations, *stacks;
};

void malloc_tree_init(struct malloc_tree *tree);
void malloc_tree_destroy(struct malloc_tree *tree);

void malloc_names_init(struct malloc_names *names, struct malloc_tree *tree);
void malloc_names_destroy(struct malloc_names *names);
void malloc_names_add_module(struct malloc_names *names, const struct heap_record *record);
void malloc_names_add_stack(struct malloc_names *names, const struct heap_record *record,
			    struct malloc_observer *observer);
/* If the id's record was lost, a stack that says so. */
struct malloc_stack *malloc_names_stack(struct malloc_names *names, uint64_t id);
