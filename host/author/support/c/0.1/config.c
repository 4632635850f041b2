#include "config.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

// The next byte that is not white space, or 0 at the end.
static uint8_t peek(config_reader_t *reader) {
  while (reader->at < reader->end && isspace(*reader->at)) reader->at++;
  return reader->at < reader->end ? *reader->at : 0;
}

static bool take(config_reader_t *reader, const char *token) {
  size_t length = strlen(token);
  peek(reader);
  if ((size_t)(reader->end - reader->at) < length || memcmp(reader->at, token, length)) return false;
  reader->at += length;
  return true;
}

static uint32_t take_four_hex_digits(config_reader_t *reader) {
  char digits[5] = {0};
  for (int i = 0; i < 4 && reader->at < reader->end; i++) digits[i] = (char)*reader->at++;
  return (uint32_t)strtoul(digits, NULL, 16);
}

// The character that an escape stands for, read from after its backslash.
static uint32_t take_escape(config_reader_t *reader) {
  uint8_t letter = *reader->at++;
  switch (letter) {
    case 'b': return '\b';
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'u': break;
    default: return letter;
  }
  uint32_t unit = take_four_hex_digits(reader);
  if ((unit & 0xfc00) != 0xd800 || !take(reader, "\\u")) return unit;
  return 0x10000 + ((unit & 0x3ff) << 10) + (take_four_hex_digits(reader) & 0x3ff);
}

static void push_utf8(heddle_string_t *text, uint32_t character) {
  static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
  int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  text->ptr[text->len++] = (uint8_t)(leads[more] | character >> (6 * more));
  while (more--) text->ptr[text->len++] = (uint8_t)(0x80 | (character >> (6 * more) & 0x3f));
}

config_reader_t config_reader(const heddle_string_t *json) {
  return (config_reader_t){json->ptr, json->ptr + json->len};
}

bool config_enter_map(config_reader_t *reader) { return take(reader, "{"); }

bool config_next_key(config_reader_t *reader, heddle_string_t *key) {
  if (take(reader, "}")) return false;
  take(reader, ",");
  return config_string(reader, key) && take(reader, ":");
}

bool config_boolean(config_reader_t *reader, bool *value) {
  *value = take(reader, "true");
  return *value || take(reader, "false");
}

bool config_whole_number(config_reader_t *reader, uint64_t max, uint64_t *value) {
  if (!isdigit(peek(reader))) return false;
  for (*value = 0; isdigit(peek(reader)); reader->at++) {
    uint64_t digit = (uint64_t)(*reader->at - '0');
    if (digit > max || *value > (max - digit) / 10) return false;
    *value = *value * 10 + digit;
  }
  return peek(reader) != '.' && tolower(peek(reader)) != 'e';
}

bool config_string(config_reader_t *reader, heddle_string_t *value) {
  if (!take(reader, "\"")) return false;
  size_t length = 0, left = (size_t)(reader->end - reader->at);
  while (length < left && reader->at[length] != '"') length += reader->at[length] == '\\' ? 2 : 1;
  if (length >= left) return false;

  // No escape is shorter than what it stands for.
  *value = (heddle_string_t){allocate(length, 1), 0};
  for (const uint8_t *quote = reader->at + length; reader->at < quote;) {
    uint8_t byte = *reader->at++;
    if (byte == '\\') {
      push_utf8(value, take_escape(reader));
    } else {
      value->ptr[value->len++] = byte;
    }
  }
  return take(reader, "\"");
}

bool config_strings(config_reader_t *reader, heddle_list_string_t *values) {
  if (!take(reader, "[")) return false;
  // Each string takes at least two quotes and a comma or bracket.
  size_t most = (size_t)(reader->end - reader->at) / 3 + 1;
  *values = (heddle_list_string_t){allocate(most, sizeof *values->ptr), 0};
  while (!take(reader, "]")) {
    take(reader, ",");
    if (!config_string(reader, &values->ptr[values->len++])) return false;
  }
  return true;
}
