// `heddle policy build` rewrites this file.
#include "common.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) abort();
  return memory;
}

// It copies and does not reallocate, since a copy of the list may still point to the old items.
void *with_room(void *items, size_t count, size_t *room, size_t size) {
  if (count < *room) return items;
  *room = 2 * count + 4;
  void *larger = allocate(*room, size);
  return count ? memcpy(larger, items, count * size) : larger;
}

char *format(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  int length = vsnprintf(NULL, 0, pattern, arguments);
  va_end(arguments);
  if (length < 0) abort();

  char *text = allocate((size_t)length + 1, 1);
  va_start(arguments, pattern);
  vsnprintf(text, (size_t)length + 1, pattern, arguments);
  va_end(arguments);
  return text;
}

bool same(const char *a, const char *b) { return a && b && strcmp(a, b) == 0; }

texts_t texts_until_null(const char **texts) {
  texts_t list = {0};
  for (; *texts; texts++) PUSH(list, *texts);
  return list;
}

bool contains(texts_t texts, const char *text) {
  EACH(item, texts) {
    if (same(*item, text)) return true;
  }
  return false;
}

const char *value_of(entries_t entries, const char *key) {
  EACH(entry, entries) {
    if (same(entry->key, key)) return entry->value;
  }
  return NULL;
}

static double unit_seconds(const char *text) {
  // A unit is known by its first letters, so "ms" and "mo" must come before "m".
  static const struct {
    const char *prefix;
    double seconds;
  } units[] = {{"n", 1e-9}, {"u", 1e-6}, {"µ", 1e-6}, {"ms", 1e-3}, {"mil", 1e-3}, {"mo", 2630016},
               {"s", 1},    {"m", 60},   {"h", 3600}, {"d", 86400}, {"w", 604800}, {"y", 31557600}};
  for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
    if (strncmp(text, units[i].prefix, strlen(units[i].prefix)) == 0) return units[i].seconds;
  }
  return 0;
}

double seconds(const char *duration) {
  double total = 0;
  while (*duration) {
    char *unit;
    double number = strtod(duration, &unit);
    if (unit == duration) break;
    total += number * unit_seconds(unit + strspn(unit, " "));
    duration = unit + strcspn(unit, "0123456789.");
  }
  return total;
}

const char *duration(double seconds) { return format("%.3fs", seconds); }
