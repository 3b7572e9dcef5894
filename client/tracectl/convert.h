/* Writes the files that a command names into one, as `tracectl convert` does. */
#pragma once

#include "client/tracectl/arguments.h"
#include "proto/output/format.h"

/* For a caller that adds to the copy. */
struct convert_stage {
	/* Returns the sink that gets the events in the format's place. */
	struct sink *(*start)(struct convert_stage *stage, struct format *format);
	/* Called after the last event. */
	void (*finish)(struct convert_stage *stage);
};

/* `stage` may be nullptr. Says what it wrote, or why not. */
int convert_files(const struct arguments *arguments, struct convert_stage *stage);
