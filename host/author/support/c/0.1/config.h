// Reads a config's JSON from left to right. `heddle policy build` rewrites this file.
//
// The host sends well-formed JSON. After each key, read its value; when that fails, stop reading.
#ifndef HEDDLE_CONFIG_H
#define HEDDLE_CONFIG_H

#include "heddle.h"

typedef struct {
  const uint8_t *at, *end;
} config_reader_t;

config_reader_t config_reader(const heddle_string_t *json);

// Each of these is false if the next value has another type.
bool config_enter_map(config_reader_t *reader);
bool config_boolean(config_reader_t *reader, bool *value);
bool config_whole_number(config_reader_t *reader, uint64_t max, uint64_t *value);
bool config_string(config_reader_t *reader, heddle_string_t *value);
bool config_strings(config_reader_t *reader, heddle_list_string_t *values);

// False at the end of the map, which it then leaves.
bool config_next_key(config_reader_t *reader, heddle_string_t *key);

#endif
