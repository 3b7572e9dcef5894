/* A heap whose every number can be checked by eye. It is also valid C++, and makes every call. */
#include <stdio.h>
#include <sys/wait.h>
#include <tracedd_heap.h>
#include <unistd.h>

struct pair {
	struct pair *next;
};

int main(int argc, char **argv)
{
	static struct pair snapshot, young[3], survivor, old;
	tracedd_heap *heap = tracedd_heap_new("main");
	uint64_t epoch = tracedd_heap_epoch(heap);
	int zone = 0;

	tracedd_heap_class(heap, 1, "Pair");
	tracedd_heap_class(heap, 2, "=Code,\033");
	tracedd_heap_preexisting(heap, &snapshot, 1000, 2);
	tracedd_heap_hold(heap, &snapshot, 1);

	tracedd_heap_alloc(heap, &young[0], 16, 1);
	tracedd_heap_store(heap, &snapshot, &snapshot.next, &young[0]);
	tracedd_heap_alloc(heap, &young[1], 32, 1);
	tracedd_heap_hold(heap, &young[1], &zone);
	tracedd_heap_store(heap, &young[1], &young[1].next, &young[1]);
	tracedd_heap_alloc(heap, &young[2], 64, 1);
	tracedd_heap_release(heap, &zone);
	tracedd_heap_root(heap, &young[2]);
	tracedd_heap_alloc(heap, &old, 8, 1);
	tracedd_heap_store(heap, &snapshot, &snapshot.next, NULL);

	tracedd_heap_gc_begin(heap, "scavenge");
	tracedd_heap_free(heap, &old);
	tracedd_heap_copy(heap, &young[2], &survivor);
	tracedd_heap_promote(heap, &survivor, &old);
	tracedd_heap_free_range(heap, young, young + 3);
	tracedd_heap_gc_end(heap);

	if (argc > 1 && fork() == 0) {
		uint64_t new_epoch = tracedd_heap_epoch(heap);

		printf("%s: %d\n", argv[1], new_epoch != 0 && new_epoch != epoch);
	}
	wait(NULL);
	tracedd_heap_delete(heap);
	return zone;
}
