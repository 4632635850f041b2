// `heddle policy build` rewrites this file.
#include "convert.h"

#include <stdio.h>
#include <string.h>

#include "description.h"

const char *read_text(const bindings_string_t *text) {
  return memcpy(allocate(text->len + 1, 1), text->ptr, text->len);
}

const char *read_optional_text(const bindings_option_string_t *text) {
  return text->is_some ? read_text(&text->val) : NULL;
}

entry_t read_entry(const common_entry_t *entry) {
  return (entry_t){read_text(&entry->key), read_text(&entry->value)};
}

zone_clock_t read_clock(const common_clock_t *clock) {
  static const char *const weekdays[] = {"mon", "tue", "wed", "thu", "fri", "sat", "sun"};
  return (zone_clock_t){
      .zone = read_text(&clock->zone),
      .date = read_text(&clock->date),
      .weekday = weekdays[clock->weekday],
      .hour = clock->hour,
      .minute = clock->minute,
      .second = clock->second,
  };
}

const json_t *read_config(const bindings_string_t *text) {
  json_t *config = json_parse(read_text(text));
  const json_t *defaults = json_parse(POLICY_DEFAULTS);
  EACH(it, defaults->members) {
    if (json_at(config, it->key)->key) continue;
    PUSH(config->members, it->key, it->boolean, it->number, it->text, it->members);
  }
  return config;
}

bindings_string_t write_text(const char *text) {
  bindings_string_t written = {0};
  if (text && *text) bindings_string_dup(&written, text);
  return written;
}

common_mentions_t write_mentions(const needs_t *needs) {
  common_mentions_t mentions;
  WRITE_EACH(mentions.partitions, needs->partitions, write_text);
  WRITE_EACH(mentions.queues, needs->queues, write_text);
  WRITE_EACH(mentions.resources, needs->resources, write_text);
  return mentions;
}

common_description_t write_description(void) {
  return (common_description_t){
      .name = write_text(POLICY_NAME),
      .version = write_text(POLICY_VERSION),
      .config_schema = write_text(POLICY_SCHEMA),
  };
}

bool has_failed(const char *error, bindings_string_t *written) {
  *written = write_text(error);
  return error != NULL;
}

// A policy never exits, so nothing would flush a buffer.
__attribute__((constructor)) static void unbuffer_output(void) { setvbuf(stdout, NULL, _IONBF, 0); }

// The bindings expect this from an object file that holds the WIT. The build embeds that later.
void __component_type_object_force_link_bindings(void) {}
