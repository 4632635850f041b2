// What a trust policy sees and answers. `heddle policy build` rewrites this file.
//
// wit/0.2/policy.wit documents every field. A field that an answer leaves out has its default.
#ifndef HEDDLE_H
#define HEDDLE_H

#include "common.h"

// Work that never shares a node with the work of another class.
typedef struct {
  const char *name, *jobs;
  bool per_user;
} work_class_t;

// What the policy must see, and which work it keeps apart.
typedef struct {
  // With `labels` it is asked about nodes without evidence too, and whenever labels change.
  bool labels, data;
  texts_t zones;
  LIST(work_class_t) apart;
  // Names in the config, which the cluster must have.
  texts_t partitions, queues, resources;
  // If set, it refuses the config.
  const char *error;
} needs_t;

// One measurement. Its digest is in lower-case hex, and its data null if the log lacks it.
typedef struct {
  const char *digest;
  bytes_t data;
} event_t;

// A register that the node's TPM has signed. Its value is in lower-case hex.
typedef struct {
  const char *bank;
  int index;
  const char *value;
  // False if no log accounts for the value, which a node can bring about.
  bool has_log;
  LIST(event_t) events;
} pcr_t;

// What the host has verified of one node.
typedef struct {
  LIST(pcr_t) pcrs;
  // Whether the log proves it on, and whether it proves it off.
  bool secure_boot, secure_boot_off;
  entries_t facts;
} evidence_t;

// Null if the node has not quoted that register.
const pcr_t *find_pcr(const evidence_t *evidence, const char *bank, int index);

// One node to be judged.
typedef struct {
  const char *node;
  entries_t labels;
  // Null only for a policy that needs `labels`.
  const evidence_t *evidence;
  // Seconds since 1970.
  double at;
  clocks_t clocks;
  entries_t data, facts;
} subject_t;

// How far a node is trusted. Level 0 is not at all.
typedef struct {
  uint32_t level;
  const char *reason;
  // The default is "10m".
  const char *lifetime;
  entries_t attributes;
  // If set, the call is a fault.
  const char *error;
} verdict_t;

// A class of nodes. Only a verdict in force has a level or attributes.
typedef struct {
  // "unknown", "expired", "untrusted" or "trusted".
  const char *state;
  uint32_t level;
  entries_t attributes, facts;
} node_trust_t;

// A class of tasks. Whoever submits a job chooses its tags. The user may be null.
typedef struct {
  const char *queue, *user;
  texts_t tags, job_tags;
  bool borrowed;
  entries_t facts;
} workload_t;

// Whether the workload's queue is `subtree` or below it.
bool is_in(const workload_t *workload, const char *subtree);

// A denial unless `allow` is set. `heddle explain` shows a denial's reason.
typedef struct {
  bool allow;
  const char *reason;
  // If set, the call is a fault.
  const char *error;
} admission_t;

// policy.c defines these. The config fits config.schema.json, and has that file's defaults.
needs_t policy_needs(const json_t *config);
verdict_t policy_appraise(const json_t *config, const subject_t *subject);
admission_t policy_admit(const json_t *config, const workload_t *workload, const node_trust_t *node);

#endif
