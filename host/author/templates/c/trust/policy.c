// Trusts nodes that prove Secure Boot and listed firmware, and keeps some queues on them.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "config.h"
#include "heddle.h"
#include "support.h"

enum { LIFETIME_MILLIS = 10 * 60 * 1000, SHA256_BYTES = 32 };

typedef struct {
  heddle_list_string_t firmware;
  heddle_list_string_t queues;
} config_t;

// Heddle shows an error at the key that it quotes in backticks.
static bool parse_config(const heddle_string_t *json, config_t *config, heddle_string_t *error) {
  *config = (config_t){0};
  config_reader_t reader = config_reader(json);
  if (!config_enter_map(&reader)) {
    *error = text_format("the config must be a map");
    return false;
  }
  for (heddle_string_t key; config_next_key(&reader, &key);) {
    heddle_list_string_t *value;
    if (text_is(key, "firmware")) {
      value = &config->firmware;
    } else if (text_is(key, "queues")) {
      value = &config->queues;
    } else {
      *error = text_format("unknown key `%.*s`", TEXT(key));
      return false;
    }
    if (!config_strings(&reader, value)) {
      *error = text_format("`%.*s` must be a list of strings", TEXT(key));
      return false;
    }
  }
  return true;
}

static bool is_sha256(heddle_string_t text) {
  for (size_t i = 0; i < text.len; i++) {
    if (!isxdigit(text.ptr[i]) || isupper(text.ptr[i])) return false;
  }
  return text.len == 2 * SHA256_BYTES;
}

static bool is_listed_firmware(const config_t *config, const appraisal_pcr_t *pcr) {
  if (!text_is(pcr->bank, "sha256") || pcr->index != 0) return false;
  if (pcr->value.len != SHA256_BYTES) return false;
  char hex[2 * SHA256_BYTES + 1];
  for (size_t i = 0; i < SHA256_BYTES; i++) snprintf(&hex[2 * i], 3, "%02x", pcr->value.ptr[i]);
  for (size_t i = 0; i < config->firmware.len; i++) {
    if (text_is(config->firmware.ptr[i], hex)) return true;
  }
  return false;
}

static bool is_in(heddle_string_t queue, heddle_string_t subtree) {
  return queue.len >= subtree.len && memcmp(queue.ptr, subtree.ptr, subtree.len) == 0 &&
         (queue.len == subtree.len || queue.ptr[subtree.len] == '.');
}

static appraisal_verdict_t judge(const config_t *config, const appraisal_claims_t *claims) {
  if (!claims->secure_boot.is_some || !claims->secure_boot.val) {
    return (appraisal_verdict_t){.reason = text_format("Secure Boot is not known to be on")};
  }
  for (size_t i = 0; i < claims->pcrs.len; i++) {
    if (is_listed_firmware(config, &claims->pcrs.ptr[i])) {
      heddle_string_t reason = text_format("Secure Boot is on and the firmware is listed");
      return (appraisal_verdict_t){.level = 1, .lifetime = LIFETIME_MILLIS, .reason = reason};
    }
  }
  return (appraisal_verdict_t){.reason = text_format("PCR 0 shows no listed firmware")};
}

bool exports_trust_validate(heddle_string_t *json, common_mentions_t *mentions,
                            heddle_string_t *error) {
  config_t config;
  if (!parse_config(json, &config, error)) return false;
  for (size_t i = 0; i < config.firmware.len; i++) {
    if (!is_sha256(config.firmware.ptr[i])) {
      *error = text_format("each of `firmware` must be 64 lower-case hex digits");
      return false;
    }
  }
  *mentions = (common_mentions_t){.queues = config.queues};
  return true;
}

bool exports_trust_appraise(heddle_string_t *json, appraisal_claims_t *claims,
                            appraisal_verdict_t *verdict, heddle_string_t *error) {
  config_t config;
  if (!parse_config(json, &config, error)) return false;
  *verdict = judge(&config, claims);
  return true;
}

bool exports_trust_admit(heddle_string_t *json, appraisal_workload_t *workload,
                         appraisal_node_trust_t *node, appraisal_admission_t *admission,
                         heddle_string_t *error) {
  config_t config;
  if (!parse_config(json, &config, error)) return false;
  admission->tag = APPRAISAL_ADMISSION_ALLOW;
  for (size_t i = 0; i < config.queues.len; i++) {
    heddle_string_t subtree = config.queues.ptr[i];
    if (node->level == 0 && is_in(workload->queue, subtree)) {
      admission->tag = APPRAISAL_ADMISSION_DENY;
      admission->val.deny = text_format("%.*s needs a trusted node", TEXT(subtree));
      break;
    }
  }
  return true;
}
