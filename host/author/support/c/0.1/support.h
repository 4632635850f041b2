// Conveniences for a policy in C. `heddle policy build` rewrites this file.
#ifndef HEDDLE_SUPPORT_H
#define HEDDLE_SUPPORT_H

#include "heddle.h"

// Zeroed memory for `count` items. It traps rather than return null.
void *allocate(size_t count, size_t size);

// A new string, formatted as by printf. The bindings free the strings of an answer.
__attribute__((format(printf, 1, 2))) heddle_string_t text_format(const char *format, ...);

// Strings from the host do not end in a zero byte: print one with "%.*s", TEXT(string).
#define TEXT(string) (int)(string).len, (const char *)(string).ptr

bool text_is(heddle_string_t text, const char *expected);

#endif
