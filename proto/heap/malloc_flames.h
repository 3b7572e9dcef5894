/* A program's allocations as Perfetto's native heap profile, which its UI shows as flame graphs. */
#pragma once

#include "proto/event/encoder.h"
#include "proto/heap/malloc.h"

struct malloc_flames {
	struct malloc_observer observer;
	struct encoder *file;
	uint32_t count; /* of images so far */
};

/* As `ended` of that observer, appends packets for the image's peak and for its end. */
void malloc_flames_append(struct malloc_observer *observer, struct malloc_image *image);
