/* A program's allocations as Perfetto's native heap profile, which its UI shows as flame graphs. */
#pragma once

#include "proto/heap/malloc.h"

/* Appends packets for the image's peak and for its end. `number` is another for each in a file. */
void malloc_flames_append(GString *out, const struct malloc_image *image, uint32_t number);
