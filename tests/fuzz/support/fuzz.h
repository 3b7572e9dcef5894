/*
 * A fuzzer is one file, tests/fuzz/NAME.c, that defines the two functions below. It may use all of
 * shm/, proto/ and daemon/. A dictionary, NAME.dict, is used if it is there.
 *
 *	make fuzz                                      each for a minute
 *	make fuzz FUZZERS=region FUZZ_SECONDS=3600
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Runs once. It sets up, and calls fuzz_seed() with inputs to start from. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void fuzz_seed(const void *bytes, size_t size);

/* For an input that is read as a script. Past its end all numbers are 0. */
struct input {
	const uint8_t *at;
	size_t left;
};

uint64_t take_number(struct input *input, size_t size);
/* Makes `*size` smaller if fewer are left. */
const uint8_t *take_bytes(struct input *input, size_t *size);

static inline uint8_t take_byte(struct input *input)
{
	return (uint8_t)take_number(input, 1);
}

/* CLOCK_BOOTTIME is simulated, so that an input does the same each time. */
void clock_set(uint64_t ns);
