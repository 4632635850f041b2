// What a sharing policy sees and answers. `heddle policy build` rewrites this file.
//
// wit/0.2/policy.wit documents every field. A field that an answer leaves out has its default.
#ifndef HEDDLE_H
#define HEDDLE_H

#include "common.h"

// What the policy must see beyond the partitions and their capacity.
typedef struct {
  bool usage, loans, demand, data;
  texts_t zones;
  // Tests by which each partition's nodes, and its loans and demand, are broken down.
  texts_t nodes, jobs;
  // Names in the config, which the cluster must have.
  texts_t partitions, queues, resources;
  // If set, it refuses the config.
  const char *error;
} needs_t;

// Such as 1.5 of "gpu", or so many bytes of "memory".
typedef struct {
  const char *resource;
  double value;
} amount_t;
typedef LIST(amount_t) amounts_t;

// 0 if the resource is absent.
double amount_of(amounts_t amounts, const char *resource);

// What one queue uses, or what runs under the grants of one name.
typedef struct {
  const char *name;
  amounts_t amounts;
} use_t;
typedef LIST(use_t) uses_t;

// What one queue of another partition runs here. The queue is null where it is hidden.
typedef struct {
  const char *borrower, *queue;
  texts_t passes;
  uint32_t tasks;
  amounts_t amounts;
} loan_t;

// Tasks of one queue that wait because they do not fit at home.
typedef struct {
  const char *queue;
  texts_t passes;
  bool can_borrow;
  uint32_t tasks;
  amounts_t amounts;
  double since;
  entries_t facts;
} demand_t;

// The nodes of one partition that are up and pass one of the tests in `needs_t.nodes`.
typedef struct {
  const char *test;
  uint32_t count;
  amounts_t capacity, used, lent;
} node_group_t;

// A part that `needs_t` does not ask for is empty.
typedef struct {
  const char *name;
  // Only the partitions that are lendable are this policy's to decide for.
  bool exclusive, lendable;
  // What is used leaves out loans.
  amounts_t capacity, used;
  uses_t usage, grants;
  LIST(loan_t) loans;
  LIST(demand_t) demand;
  LIST(node_group_t) nodes;
  entries_t facts;
} partition_t;

// The cluster at one moment.
typedef struct {
  // Seconds since 1970.
  double now;
  clocks_t clocks;
  entries_t data;
  LIST(partition_t) partitions;
  // The last plan's, and the version that has written it if that was another component.
  bytes_t state;
  const char *state_from;
  entries_t facts;
} view_t;

// The most of one resource: a quantity such as "64Gi", or a share such as "50%".
typedef struct {
  const char *resource, *most;
} cap_t;
typedef LIST(cap_t) limit_t;

// The limit of just these amounts.
limit_t limit_of(amounts_t amounts);

typedef struct {
  const char *borrower;
  double value;
} weight_t;
typedef LIST(weight_t) weights_t;

// The borrowers of a grant to all partitions.
#define EVERYONE TEXTS("*")

// Permission to run on the lender's idle room. It needs a lender and borrowers.
typedef struct {
  const char *name, *lender;
  texts_t borrowers, excluded, queues;
  const char *nodes, *jobs, *when;
  bool whole_nodes;
  limit_t limit;
  // The defaults are "0s" and "15s".
  const char *wait, *grace;
  int32_t rank;
  // Keeps its waiting tasks from displacing loans of a lower rank.
  bool never_displaces;
  weights_t weights;
  // The default is "never".
  const char *rebalance;
} grant_t;

// Why a partition does not lend, to one borrower or to any.
typedef struct {
  const char *lender, *reason, *borrower;
} refusal_t;

// Partitions under a name that begins with "@", for grants to refer to.
typedef struct {
  const char *name;
  texts_t members;
} partition_set_t;

// It replaces the last plan, and loans that it does not cover are recalled.
typedef struct {
  LIST(grant_t) grants;
  LIST(refusal_t) refusals;
  // Orders neighbouring grants of one name by how little their lenders use.
  bool least_used_first;
  weights_t weights;
  LIST(partition_set_t) sets;
  // How long after `view_t.now`.
  const char *ask_again;
  bytes_t state;
  // If set, the call is a fault.
  const char *error;
} plan_t;

// policy.c defines these. The config fits config.schema.json, and has that file's defaults.
needs_t policy_needs(const json_t *config);
plan_t policy_plan(const json_t *config, const view_t *view);

#endif
