/* The numbers of Chrome JSON, quoted or not. These return false for text that is no such number. */
#pragma once

#include "proto/read/item.h"

bool json_parse_unsigned(struct text text, uint64_t *ret);
bool json_parse_signed(struct text text, int64_t *ret);
bool json_parse_real(struct text text, double *ret);
/* Reads microseconds, exactly. */
bool json_parse_time(struct text text, int64_t *ret_ns);
/* Writers spell ids as numbers, as hexadecimal strings, or as any text. */
uint64_t json_parse_id(struct text text);
