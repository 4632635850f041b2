// `heddle policy build` rewrites this file.
#include <stdlib.h>
#include <string.h>

#include "common.h"

// Skips white space, and then `token` if that comes next.
static bool take(const char **at, const char *token) {
  *at += strspn(*at, " \t\r\n");
  if (strncmp(*at, token, strlen(token)) != 0) return false;
  *at += strlen(token);
  return true;
}

static uint32_t take_four_hex_digits(const char **at) {
  char digits[5] = {0};
  for (int i = 0; i < 4 && **at; i++) digits[i] = *(*at)++;
  return (uint32_t)strtoul(digits, NULL, 16);
}

// The character that an escape stands for, read from after its backslash.
static uint32_t take_escape(const char **at) {
  char letter = *(*at)++;
  switch (letter) {
    case 'b': return '\b';
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'u': break;
    default: return (uint8_t)letter;
  }
  uint32_t unit = take_four_hex_digits(at);
  if ((unit & 0xfc00) != 0xd800 || strncmp(*at, "\\u", 2) != 0) return unit;
  *at += 2;
  return 0x10000 + ((unit & 0x3ff) << 10) + (take_four_hex_digits(at) & 0x3ff);
}

static char *write_utf8(char *out, uint32_t character) {
  static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
  int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  *out++ = (char)(leads[more] | character >> (6 * more));
  while (more--) *out++ = (char)(0x80 | (character >> (6 * more) & 0x3f));
  return out;
}

// Reads from after the opening quote.
static const char *take_text(const char **at) {
  const char *end = *at;
  while (*end && *end != '"') end += end[0] == '\\' && end[1] ? 2 : 1;
  if (!*end) abort();
  // No escape is shorter than what it stands for.
  char *text = allocate((size_t)(end - *at) + 1, 1);
  for (char *out = text; *at < end;) {
    char byte = *(*at)++;
    if (byte == '\\') {
      out = write_utf8(out, take_escape(at));
    } else {
      *out++ = byte;
    }
  }
  *at = end + 1;
  return text;
}

static json_t take_value(const char **at);

static json_t take_members(const char **at, const char *closing) {
  json_t parent = {0};
  while (!take(at, closing)) {
    take(at, ",");
    json_t member = take_value(at);
    if (take(at, ":")) {
      const char *key = member.text;
      member = take_value(at);
      member.key = key;
    }
    PUSH(parent.members, member.key, member.boolean, member.number, member.text, member.members);
  }
  return parent;
}

static json_t take_value(const char **at) {
  if (take(at, "{")) return take_members(at, "}");
  if (take(at, "[")) return take_members(at, "]");
  if (take(at, "\"")) return (json_t){.text = take_text(at)};
  if (take(at, "true")) return (json_t){.boolean = true};
  if (take(at, "false") || take(at, "null")) return (json_t){0};
  char *end;
  json_t value = {.number = strtod(*at, &end)};
  if (end == *at) abort();
  *at = end;
  return value;
}

json_t *json_parse(const char *text) {
  json_t *value = allocate(1, sizeof *value);
  *value = take_value(&text);
  return value;
}

const json_t *json_at(const json_t *map, const char *key) {
  static const json_t absent;
  EACH(member, map->members) {
    if (same(member->key, key)) return member;
  }
  return &absent;
}

texts_t json_texts(const json_t *list) {
  texts_t texts = {0};
  EACH(member, list->members) {
    if (member->text) PUSH(texts, member->text);
  }
  return texts;
}
