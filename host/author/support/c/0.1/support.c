#include "support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) abort();
  return memory;
}

heddle_string_t text_format(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  if (length < 0) abort();

  char *text = allocate((size_t)length + 1, 1);
  va_start(arguments, format);
  vsnprintf(text, (size_t)length + 1, format, arguments);
  va_end(arguments);
  return (heddle_string_t){(uint8_t *)text, (size_t)length};
}

bool text_is(heddle_string_t text, const char *expected) {
  return text.len == strlen(expected) && memcmp(text.ptr, expected, text.len) == 0;
}

// A policy never exits, so nothing would flush a buffer.
__attribute__((constructor)) static void unbuffer_output(void) { setvbuf(stdout, NULL, _IONBF, 0); }

// The bindings expect this from an object file that holds the WIT. The build embeds that later.
void __component_type_object_force_link_heddle(void) {}
