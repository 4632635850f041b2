// What the exports of both kinds share. `heddle policy build` rewrites this file.
//
// The bindings free every string and list of an answer, so each is copied to the heap.
#ifndef HEDDLE_CONVERT_H
#define HEDDLE_CONVERT_H

#include "../heddle.h"
#include "bindings.h"

// Converts each item of one of the bindings' lists into the library's list `to`.
#define READ_EACH(to, from, read)                                     \
  do {                                                                \
    (to).items = allocate((from).len, sizeof *(to).items);            \
    for ((to).count = 0; (to).count < (from).len; (to).count++) {     \
      (to).items[(to).count] = read(&(from).ptr[(to).count]);         \
    }                                                                 \
  } while (0)

// The reverse.
#define WRITE_EACH(to, from, write)                                   \
  do {                                                                \
    (to).ptr = allocate((from).count, sizeof *(to).ptr);              \
    for ((to).len = 0; (to).len < (from).count; (to).len++) {         \
      (to).ptr[(to).len] = write((from).items[(to).len]);             \
    }                                                                 \
  } while (0)

const char *read_text(const bindings_string_t *text);
const char *read_optional_text(const bindings_option_string_t *text);
entry_t read_entry(const common_entry_t *entry);
zone_clock_t read_clock(const common_clock_t *clock);

// With the schema's defaults for the keys that it lacks.
const json_t *read_config(const bindings_string_t *text);

// Null is written as an empty string.
bindings_string_t write_text(const char *text);
common_mentions_t write_mentions(const needs_t *needs);
common_description_t write_description(void);

// Whether there is an error, which it then hands to the bindings.
bool has_failed(const char *error, bindings_string_t *written);

#endif
