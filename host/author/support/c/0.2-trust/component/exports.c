// Connects policy.c to the bindings. `heddle policy build` rewrites this file.
#include "convert.h"

static event_t read_event(const appraisal_event_t *from) {
  event_t event = {.digest = read_text(&from->digest)};
  if (from->data.is_some) event.data = (bytes_t){from->data.val.ptr, from->data.val.len};
  return event;
}

static pcr_t read_pcr(const appraisal_pcr_t *from) {
  pcr_t pcr = {
      .bank = read_text(&from->bank),
      .index = from->index,
      .value = read_text(&from->value),
      .has_log = from->events.is_some,
  };
  if (pcr.has_log) READ_EACH(pcr.events, from->events.val, read_event);
  return pcr;
}

static const evidence_t *read_evidence(const appraisal_evidence_t *from) {
  evidence_t *evidence = allocate(1, sizeof *evidence);
  evidence->secure_boot = from->secure_boot.is_some && from->secure_boot.val;
  evidence->secure_boot_off = from->secure_boot.is_some && !from->secure_boot.val;
  READ_EACH(evidence->pcrs, from->pcrs, read_pcr);
  READ_EACH(evidence->facts, from->facts, read_entry);
  return evidence;
}

static subject_t read_subject(const appraisal_subject_t *from) {
  subject_t subject = {
      .node = read_text(&from->node),
      .evidence = from->evidence.is_some ? read_evidence(&from->evidence.val) : NULL,
      .at = from->at,
  };
  READ_EACH(subject.labels, from->labels, read_entry);
  READ_EACH(subject.clocks, from->clocks, read_clock);
  READ_EACH(subject.data, from->data, read_entry);
  READ_EACH(subject.facts, from->facts, read_entry);
  return subject;
}

static workload_t read_workload(const appraisal_workload_t *from) {
  workload_t workload = {
      .queue = read_text(&from->queue),
      .user = read_optional_text(&from->user),
      .borrowed = from->borrowed,
  };
  READ_EACH(workload.tags, from->tags, read_text);
  READ_EACH(workload.job_tags, from->job_tags, read_text);
  READ_EACH(workload.facts, from->facts, read_entry);
  return workload;
}

static node_trust_t read_trust(const appraisal_node_trust_t *from) {
  static const char *const states[] = {"unknown", "expired", "untrusted", "trusted"};
  node_trust_t trust = {.state = states[from->state], .level = from->level};
  READ_EACH(trust.attributes, from->attributes, read_entry);
  READ_EACH(trust.facts, from->facts, read_entry);
  return trust;
}

static appraisal_work_class_t write_work_class(work_class_t work) {
  return (appraisal_work_class_t){write_text(work.name), write_text(work.jobs), work.per_user};
}

static common_entry_t write_entry(entry_t entry) {
  return (common_entry_t){write_text(entry.key), write_text(entry.value)};
}

void exports_trust_describe(common_description_t *answer) { *answer = write_description(); }

bool exports_trust_validate(bindings_string_t *config, appraisal_needs_t *answer,
                            bindings_string_t *error) {
  needs_t needs = policy_needs(read_config(config));
  if (has_failed(needs.error, error)) return false;
  *answer = (appraisal_needs_t){
      .mentions = write_mentions(&needs),
      .labels = needs.labels,
      .data = needs.data,
  };
  WRITE_EACH(answer->zones, needs.zones, write_text);
  WRITE_EACH(answer->apart, needs.apart, write_work_class);
  return true;
}

bool exports_trust_appraise(bindings_string_t *config, appraisal_subject_t *given,
                            appraisal_verdict_t *answer, bindings_string_t *error) {
  subject_t subject = read_subject(given);
  verdict_t verdict = policy_appraise(read_config(config), &subject);
  if (has_failed(verdict.error, error)) return false;
  *answer = (appraisal_verdict_t){
      .level = verdict.level,
      .lifetime = write_text(verdict.lifetime ? verdict.lifetime : "10m"),
      .reason = write_text(verdict.reason),
  };
  WRITE_EACH(answer->attributes, verdict.attributes, write_entry);
  return true;
}

bool exports_trust_admit(bindings_string_t *config, appraisal_workload_t *given_workload,
                         appraisal_node_trust_t *given_node, appraisal_admission_t *answer,
                         bindings_string_t *error) {
  workload_t workload = read_workload(given_workload);
  node_trust_t node = read_trust(given_node);
  admission_t admission = policy_admit(read_config(config), &workload, &node);
  if (has_failed(admission.error, error)) return false;
  answer->tag = admission.allow ? APPRAISAL_ADMISSION_ALLOW : APPRAISAL_ADMISSION_DENY;
  answer->val.deny = write_text(admission.reason);
  return true;
}
