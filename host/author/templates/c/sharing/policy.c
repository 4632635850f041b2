// Each non-exclusive partition lends what its own work leaves, less a reserve.
#include "config.h"
#include "heddle.h"
#include "support.h"

typedef struct {
  uint64_t keep_percent;
  uint64_t grace_seconds;
} config_t;

// Heddle shows an error at the key that it quotes in backticks.
static bool parse_config(const heddle_string_t *json, config_t *config, heddle_string_t *error) {
  *config = (config_t){.keep_percent = 25, .grace_seconds = 30};
  config_reader_t reader = config_reader(json);
  if (!config_enter_map(&reader)) {
    *error = text_format("the config must be a map");
    return false;
  }
  for (heddle_string_t key; config_next_key(&reader, &key);) {
    uint64_t *value;
    unsigned max;
    if (text_is(key, "keep-percent")) {
      value = &config->keep_percent;
      max = 100;
    } else if (text_is(key, "grace-seconds")) {
      value = &config->grace_seconds;
      max = 86400;
    } else {
      *error = text_format("unknown key `%.*s`", TEXT(key));
      return false;
    }
    if (!config_whole_number(&reader, max, value)) {
      *error = text_format("`%.*s` must be a whole number from 0 to %u", TEXT(key), max);
      return false;
    }
  }
  return true;
}

static lending_list_cap_t spare(const lending_partition_t *lender, uint64_t keep_percent) {
  size_t kinds = lender->capacity.len;
  lending_list_cap_t limit = {allocate(kinds, sizeof *limit.ptr), kinds};
  for (uint32_t kind = 0; kind < kinds; kind++) {
    uint64_t capacity = lender->capacity.ptr[kind], used = lender->used.ptr[kind];
    // In two parts, since a capacity times 100 can overflow.
    uint64_t reserve = capacity / 100 * keep_percent + capacity % 100 * keep_percent / 100;
    uint64_t room = capacity - reserve;
    limit.ptr[kind] = (lending_cap_t){.kind = kind, .amount = room > used ? room - used : 0};
  }
  return limit;
}

static bool is_all_zero(lending_list_cap_t limit) {
  for (size_t i = 0; i < limit.len; i++) {
    if (limit.ptr[i].amount > 0) return false;
  }
  return true;
}

static lending_list_partition_id_t others(const lending_view_t *view, lending_partition_id_t one) {
  lending_list_partition_id_t ids = {allocate(view->partitions.len, sizeof *ids.ptr), 0};
  for (lending_partition_id_t id = 0; id < view->partitions.len; id++) {
    if (id != one) ids.ptr[ids.len++] = id;
  }
  return ids;
}

static void refuse(lending_plan_t *plan, lending_partition_id_t lender, const char *reason) {
  plan->refusals.ptr[plan->refusals.len++] =
      (lending_refusal_t){.lender = lender, .reason = text_format("%s", reason)};
}

bool exports_sharing_validate(heddle_string_t *json, common_mentions_t *mentions,
                              heddle_string_t *error) {
  config_t config;
  *mentions = (common_mentions_t){0};
  return parse_config(json, &config, error);
}

bool exports_sharing_plan(heddle_string_t *json, lending_view_t *view, lending_plan_t *plan,
                          heddle_string_t *error) {
  config_t config;
  if (!parse_config(json, &config, error)) return false;

  size_t partitions = view->partitions.len;
  *plan = (lending_plan_t){
      .grants.ptr = allocate(partitions, sizeof(lending_grant_t)),
      .refusals.ptr = allocate(partitions, sizeof(lending_refusal_t)),
  };
  for (size_t i = 0; i < partitions; i++) {
    const lending_partition_t *lender = &view->partitions.ptr[i];
    if (!lender->lendable) continue;
    lending_list_cap_t limit = spare(lender, config.keep_percent);
    if (lender->exclusive) {
      refuse(plan, lender->id, "it is exclusive");
    } else if (partitions == 1) {
      refuse(plan, lender->id, "there is no other partition");
    } else if (is_all_zero(limit)) {
      refuse(plan, lender->id, "it has nothing to spare");
    } else {
      plan->grants.ptr[plan->grants.len++] = (lending_grant_t){
          .lender = lender->id,
          .borrowers = others(view, lender->id),
          .limit = limit,
          .grace = config.grace_seconds * 1000,
      };
    }
  }
  return true;
}
