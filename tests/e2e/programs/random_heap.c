/*
 * random_heap SEED THREADS HEAPS: mutates and collects make-believe heaps at random, and finds by
 * brute force when each object was last reachable. An object's size is its allocation number.
 *
 * Each line of input is a number of steps, and is answered once they are done. In the end it writes
 * truth.csv: the heap, and for each object its number, last_reachable and freed (0 for never).
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracedd_heap.h>

enum {
	CELLS = 192, /* few, so that addresses are soon reused */
	CELL_SIZE = 200,
	FIELDS = 20,
	ROOTS = 4,
	SCOPES = 3,
	HANDLES = 3,
	OBJECTS_MAX = 200000,
	THREADS_MAX = 8,
	HEAPS_MAX = 4,
};

struct object {
	unsigned last_reachable, freed, cell, mark;
	bool is_freed;
	unsigned fields[FIELDS];
};

/* Objects are known by their numbers, and 0 is null. */
struct heap {
	pthread_mutex_t lock;
	tracedd_heap *trace;
	uint64_t epoch;
	unsigned short random[3];
	struct object *objects;
	unsigned count, mark;
	unsigned cells[CELLS], roots[ROOTS], handles[SCOPES][HANDLES];
	unsigned reachable[CELLS], n_reachable;
};

static struct heap heaps[HEAPS_MAX];
static unsigned n_heaps, steps;

static unsigned below(struct heap *heap, unsigned limit)
{
	return (unsigned)nrand48(heap->random) % limit;
}

/* Tagged, and the same in every heap. */
static uintptr_t cell_address(unsigned cell)
{
	return 0x10001 + (uintptr_t)cell * CELL_SIZE;
}

static uintptr_t address(const struct heap *heap, unsigned number)
{
	return number ? cell_address(heap->objects[number].cell) : 0;
}

static void reach(struct heap *heap, unsigned number)
{
	if (number && heap->objects[number].mark != heap->mark) {
		heap->objects[number].mark = heap->mark;
		heap->reachable[heap->n_reachable++] = number;
	}
}

static void find_reachable(struct heap *heap)
{
	heap->mark++;
	heap->n_reachable = 0;
	for (unsigned i = 0; i < ROOTS; i++)
		reach(heap, heap->roots[i]);
	for (unsigned i = 0; i < SCOPES * HANDLES; i++)
		reach(heap, heap->handles[i / HANDLES][i % HANDLES]);
	for (unsigned i = 0; i < heap->n_reachable; i++)
		for (unsigned field = 0; field < FIELDS; field++)
			reach(heap, heap->objects[heap->reachable[i]].fields[field]);
}

static unsigned any_reachable(struct heap *heap)
{
	return heap->n_reachable ? heap->reachable[below(heap, heap->n_reachable)] : 0;
}

static bool is_garbage(const struct heap *heap, unsigned number)
{
	return number && heap->objects[number].mark != heap->mark;
}

/* Outside the cells from `start` to before `end`; CELLS if there is none. */
static unsigned empty_cell(struct heap *heap, unsigned start, unsigned end)
{
	for (unsigned i = 0, first = below(heap, CELLS); i < CELLS; i++) {
		unsigned cell = (first + i) % CELLS;

		if (!heap->cells[cell] && (cell < start || cell >= end))
			return cell;
	}
	return CELLS;
}

static void report_field(const struct heap *heap, unsigned number, unsigned field)
{
	tracedd_heap_store(heap->trace, address(heap, number),
			   address(heap, number) + 7 + field * 8UL,
			   address(heap, heap->objects[number].fields[field]));
}

static void announce_if_asked(struct heap *heap)
{
	uint64_t epoch = tracedd_heap_epoch(heap->trace);

	if (epoch == 0 || epoch == heap->epoch)
		return;

	heap->epoch = epoch;
	tracedd_heap_class(heap->trace, 0, "Even");
	tracedd_heap_class(heap->trace, 1, "Odd");
	for (unsigned cell = 0; cell < CELLS; cell++) {
		unsigned number = heap->cells[cell];

		if (!number)
			continue;
		tracedd_heap_preexisting(heap->trace, cell_address(cell), number, number % 2);
		for (unsigned field = 0; field < FIELDS; field++) {
			unsigned target = heap->objects[number].fields[field];

			if (target && !heap->objects[target].is_freed)
				report_field(heap, number, field);
		}
	}
	for (unsigned i = 0; i < SCOPES * HANDLES; i++)
		tracedd_heap_hold(heap->trace,
				  address(heap, heap->handles[i / HANDLES][i % HANDLES]),
				  i / HANDLES);
}

static void allocate(struct heap *heap)
{
	unsigned cell = empty_cell(heap, 0, 0), number = heap->count + 1;

	if (cell == CELLS || number == OBJECTS_MAX)
		return;

	announce_if_asked(heap);
	for (unsigned i = 0; i < ROOTS; i++)
		tracedd_heap_root(heap->trace, address(heap, heap->roots[i]));
	tracedd_heap_alloc(heap->trace, cell_address(cell), number, number % 2);

	for (unsigned i = 0; i < heap->n_reachable; i++)
		heap->objects[heap->reachable[i]].last_reachable = number;
	heap->objects[number] = (struct object){ .last_reachable = number, .cell = cell };
	heap->count = heap->cells[cell] = heap->roots[below(heap, ROOTS)] = number;
}

static void store(struct heap *heap)
{
	unsigned holder = any_reachable(heap), field = below(heap, holder % 8 ? 2 : FIELDS);

	if (!holder)
		return;
	heap->objects[holder].fields[field] = below(heap, 5) ? any_reachable(heap) : 0;
	report_field(heap, holder, field);
}

static void use_handles(struct heap *heap)
{
	unsigned scope = below(heap, SCOPES), *handle = &heap->handles[scope][below(heap, HANDLES)];

	if (*handle) {
		memset(heap->handles[scope], 0, sizeof(heap->handles[scope]));
		tracedd_heap_release(heap->trace, scope);
	} else {
		*handle = any_reachable(heap);
		tracedd_heap_hold(heap->trace, address(heap, *handle), scope);
	}
}

static void bury(struct heap *heap, unsigned cell)
{
	heap->objects[heap->cells[cell]].is_freed = true;
	heap->objects[heap->cells[cell]].freed = heap->count;
	heap->cells[cell] = 0;
}

/* In any order and at any time, so that garbage often points to what is already freed. */
static void sweep_one(struct heap *heap)
{
	unsigned cell = below(heap, CELLS);

	if (is_garbage(heap, heap->cells[cell])) {
		tracedd_heap_free(heap->trace, cell_address(cell));
		bury(heap, cell);
	}
}

/* Moves what is reachable out of some cells, and a little garbage with it. */
static void evacuate(struct heap *heap)
{
	unsigned start = below(heap, CELLS - 32), end = start + 1 + below(heap, 32);

	tracedd_heap_gc_begin(heap->trace, "evacuate");
	for (unsigned cell = start; cell < end; cell++) {
		unsigned number = heap->cells[cell], to = empty_cell(heap, start, end);

		if (!number || (is_garbage(heap, number) && below(heap, 4)))
			continue;
		if (to == CELLS) {
			end = cell;
			break;
		}
		if (below(heap, 2))
			tracedd_heap_copy(heap->trace, cell_address(cell), cell_address(to));
		else
			tracedd_heap_promote(heap->trace, cell_address(cell), cell_address(to));
		heap->objects[number].cell = to;
		heap->cells[to] = number;
		heap->cells[cell] = 0;
	}

	tracedd_heap_free_range(heap->trace, cell_address(start), cell_address(end));
	for (unsigned cell = start; cell < end; cell++)
		if (heap->cells[cell])
			bury(heap, cell);
	tracedd_heap_gc_end(heap->trace);
}

static void step(struct heap *heap)
{
	unsigned choice = below(heap, 100);

	find_reachable(heap);
	if (choice < 25)
		allocate(heap);
	else if (choice < 70)
		store(heap);
	else if (choice < 75)
		heap->roots[below(heap, ROOTS)] = any_reachable(heap);
	else if (choice < 82)
		use_handles(heap);
	else if (choice < 97)
		sweep_one(heap);
	else
		evacuate(heap);
}

static void *mutate(void *unused)
{
	for (unsigned i = 0; i < steps; i++) {
		struct heap *heap = &heaps[i % n_heaps];

		pthread_mutex_lock(&heap->lock);
		step(heap);
		pthread_mutex_unlock(&heap->lock);
	}
	return unused;
}

static int write_truth(void)
{
	FILE *file = fopen("truth.csv", "we");

	if (!file)
		return EXIT_FAILURE;
	for (unsigned i = 0; i < n_heaps; i++)
		for (unsigned number = 1; number <= heaps[i].count; number++)
			fprintf(file, "%u,%u,%u,%u\n", i, number,
				heaps[i].objects[number].last_reachable,
				heaps[i].objects[number].freed);
	return fclose(file) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	unsigned long n_threads = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
	pthread_t threads[THREADS_MAX];
	char line[32];

	n_heaps = argc == 4 ? (unsigned)strtoul(argv[3], NULL, 10) : 0;
	if (n_threads - 1 >= THREADS_MAX || n_heaps - 1 >= HEAPS_MAX)
		return EXIT_FAILURE;

	for (unsigned i = 0; i < n_heaps; i++)
		heaps[i] = (struct heap){
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.trace = tracedd_heap_new((char[]){ (char)('0' + i), '\0' }),
			.random = { 1, (unsigned short)i,
				    (unsigned short)strtoul(argv[1], NULL, 10) },
			.objects = calloc(OBJECTS_MAX, sizeof(struct object)),
		};

	while (fgets(line, sizeof(line), stdin)) {
		steps = (unsigned)(strtoul(line, NULL, 10) / n_threads);
		for (size_t i = 0; i < n_threads; i++)
			pthread_create(&threads[i], NULL, mutate, NULL);
		for (size_t i = 0; i < n_threads; i++)
			pthread_join(threads[i], NULL);
		printf("epoch %llu\n", (unsigned long long)heaps[0].epoch);
		fflush(stdout);
	}
	for (unsigned i = 0; i < n_heaps; i++)
		tracedd_heap_delete(heaps[i].trace);
	return write_truth();
}
