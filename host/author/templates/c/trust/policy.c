// Trusts nodes that prove Secure Boot and listed firmware, and keeps some queues on them.
#include "heddle.h"

needs_t policy_needs(const json_t *config) {
  return (needs_t){.queues = json_texts(json_at(config, "queues"))};
}

verdict_t policy_appraise(const json_t *config, const subject_t *subject) {
  if (!subject->evidence || !subject->evidence->secure_boot) {
    return (verdict_t){.reason = "Secure Boot is not known to be on"};
  }
  const pcr_t *firmware = find_pcr(subject->evidence, "sha256", 0);
  if (!firmware || !contains(json_texts(json_at(config, "firmware")), firmware->value)) {
    return (verdict_t){.reason = "PCR 0 shows no listed firmware"};
  }
  const char *reason = "Secure Boot is on and the firmware is listed";
  return (verdict_t){.level = 1, .reason = reason, .lifetime = "10m"};
}

admission_t policy_admit(const json_t *config, const workload_t *workload,
                         const node_trust_t *node) {
  EACH(subtree, json_at(config, "queues")->members) {
    if (node->level == 0 && is_in(workload, subtree->text)) {
      return (admission_t){.reason = format("%s needs a trusted node", subtree->text)};
    }
  }
  return (admission_t){.allow = true};
}
