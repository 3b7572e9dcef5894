/* The reachable objects of a heap as Perfetto's heap graph, in which its UI finds what holds what.
 */
#pragma once

#include "proto/heap/census.h"

/*
 * Appends the packets of the graph as it is with the allocation `step`, which the census is about
 * to take. `number` is another for each graph in a file.
 */
void heap_graph_append(GString *out, const struct census *census, const struct heap_step *step,
		       uint32_t number);
