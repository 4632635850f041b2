// What both kinds of policy use. `heddle policy build` rewrites this file.
//
// Each call runs in a fresh instance, so nothing is ever freed. An answer may point to literals, to
// the arguments and to the heap, but not to a function's local variables.
#ifndef HEDDLE_COMMON_H
#define HEDDLE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A list that starts empty as `{0}`.
#define LIST(type) \
  struct {         \
    type *items;   \
    size_t count;  \
    size_t room;   \
  }

// Loops over a list, with `item` pointing to each in turn.
#define EACH(item, list)                                                             \
  for (__typeof__(*(list).items) *item = (list).items,                               \
                                 *item##_end_ = item ? item + (list).count : NULL;   \
       item != item##_end_; item++)

// Appends to a list. The rest is the item's initializer, as in `PUSH(plan.grants, .lender = name)`.
#define PUSH(list, ...)                                                                  \
  do {                                                                                   \
    __typeof__(*(list).items) pushed_ = {__VA_ARGS__};                                   \
    (list).items = with_room((list).items, (list).count, &(list).room, sizeof(pushed_)); \
    (list).items[(list).count++] = pushed_;                                              \
  } while (0)

// For PUSH.
void *with_room(void *items, size_t count, size_t *room, size_t size);

// Zeroed memory for `count` items. It traps rather than return null.
void *allocate(size_t count, size_t size);

// A new string, formatted as by printf.
__attribute__((format(printf, 1, 2))) char *format(const char *pattern, ...);

// Whether two strings are equal. Null equals nothing.
bool same(const char *a, const char *b);

typedef LIST(const char *) texts_t;

// A list on the heap, as in `TEXTS("vision", "speech")`.
#define TEXTS(...) texts_until_null((const char *[]){__VA_ARGS__, NULL})
texts_t texts_until_null(const char **texts);

bool contains(texts_t texts, const char *text);

typedef struct {
  const char *key, *value;
} entry_t;
typedef LIST(entry_t) entries_t;

// Null if the key is absent.
const char *value_of(entries_t entries, const char *key);

typedef struct {
  const uint8_t *data;
  size_t size;
} bytes_t;

// What the clocks show in one time zone.
typedef struct {
  // Such as "Europe/Berlin", "2027-03-26" and "fri".
  const char *zone, *date, *weekday;
  int hour, minute;
  double second;
} zone_clock_t;
typedef LIST(zone_clock_t) clocks_t;

// The length of a duration such as "1h30m", which the schema's `format` has checked.
double seconds(const char *duration);

// So many seconds as a duration for an answer, to the nearest millisecond.
const char *duration(double seconds);

// A JSON value. Only the field of its type is set, so `json_at(config, "absent")->text` is null.
typedef struct json {
  // Its key, if it is in a map.
  const char *key;
  bool boolean;
  double number;
  const char *text;
  // Of a list or a map.
  LIST(struct json) members;
} json_t;

// Reads well-formed JSON, as the host sends. A unit test can make a config with it.
json_t *json_parse(const char *text);

// A map's value, which has no field set if the key is absent.
const json_t *json_at(const json_t *map, const char *key);

// The strings of a list.
texts_t json_texts(const json_t *list);

#endif
