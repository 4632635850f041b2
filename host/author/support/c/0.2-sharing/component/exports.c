// Connects policy.c to the bindings. `heddle policy build` rewrites this file.
#include <string.h>

#include "convert.h"

static amount_t read_amount(const cluster_amount_t *amount) {
  return (amount_t){read_text(&amount->resource), amount->value};
}

static amounts_t read_amounts(cluster_amounts_t listed) {
  amounts_t amounts = {0};
  READ_EACH(amounts, listed, read_amount);
  return amounts;
}

static use_t read_usage(const cluster_usage_t *usage) {
  return (use_t){read_text(&usage->queue), read_amounts(usage->amounts)};
}

static use_t read_grant_use(const cluster_grant_use_t *use) {
  return (use_t){read_text(&use->name), read_amounts(use->amounts)};
}

static loan_t read_loan(const cluster_loan_t *from) {
  loan_t loan = {
      .borrower = read_text(&from->borrower),
      .queue = read_optional_text(&from->queue),
      .tasks = from->tasks,
      .amounts = read_amounts(from->amounts),
  };
  READ_EACH(loan.passes, from->passes, read_text);
  return loan;
}

static demand_t read_demand(const cluster_demand_t *from) {
  demand_t demand = {
      .queue = read_optional_text(&from->queue),
      .can_borrow = from->can_borrow,
      .tasks = from->tasks,
      .amounts = read_amounts(from->amounts),
      .since = from->since,
  };
  READ_EACH(demand.passes, from->passes, read_text);
  READ_EACH(demand.facts, from->facts, read_entry);
  return demand;
}

static node_group_t read_node_group(const cluster_node_group_t *from) {
  return (node_group_t){
      .test = read_text(&from->test),
      .count = from->count,
      .capacity = read_amounts(from->capacity),
      .used = read_amounts(from->used),
      .lent = read_amounts(from->lent),
  };
}

static partition_t read_partition(const cluster_partition_t *from) {
  partition_t partition = {
      .name = read_text(&from->name),
      .exclusive = from->exclusive,
      .lendable = from->lendable,
      .capacity = read_amounts(from->capacity),
      .used = read_amounts(from->used),
  };
  READ_EACH(partition.usage, from->usage, read_usage);
  READ_EACH(partition.grants, from->grants, read_grant_use);
  READ_EACH(partition.loans, from->loans, read_loan);
  READ_EACH(partition.demand, from->demand, read_demand);
  READ_EACH(partition.nodes, from->nodes, read_node_group);
  READ_EACH(partition.facts, from->facts, read_entry);
  return partition;
}

static view_t read_view(const cluster_view_t *from) {
  view_t view = {
      .now = from->now,
      .state = {from->state.ptr, from->state.len},
      .state_from = read_optional_text(&from->state_from),
  };
  READ_EACH(view.clocks, from->clocks, read_clock);
  READ_EACH(view.data, from->data, read_entry);
  READ_EACH(view.partitions, from->partitions, read_partition);
  READ_EACH(view.facts, from->facts, read_entry);
  return view;
}

static lending_cap_t write_cap(cap_t cap) {
  return (lending_cap_t){write_text(cap.resource), write_text(cap.most)};
}

static lending_weight_t write_weight(weight_t weight) {
  return (lending_weight_t){write_text(weight.borrower), weight.value};
}

static lending_option_list_weight_t write_weights(weights_t weights) {
  lending_option_list_weight_t written = {.is_some = weights.count > 0};
  WRITE_EACH(written.val, weights, write_weight);
  return written;
}

static lending_grant_t write_grant(grant_t grant) {
  lending_grant_t written = {
      .name = write_text(grant.name),
      .lender = write_text(grant.lender),
      .nodes = {grant.nodes != NULL, write_text(grant.nodes)},
      .jobs = {grant.jobs != NULL, write_text(grant.jobs)},
      .when = {grant.when != NULL, write_text(grant.when)},
      .whole_nodes = grant.whole_nodes,
      .wait = write_text(grant.wait ? grant.wait : "0s"),
      .grace = write_text(grant.grace ? grant.grace : "15s"),
      .rank = grant.rank,
      .displaces = !grant.never_displaces,
      .weights = write_weights(grant.weights),
      .rebalance = write_text(grant.rebalance ? grant.rebalance : "never"),
  };
  WRITE_EACH(written.borrowers, grant.borrowers, write_text);
  WRITE_EACH(written.excluded, grant.excluded, write_text);
  WRITE_EACH(written.queues, grant.queues, write_text);
  WRITE_EACH(written.limit, grant.limit, write_cap);
  return written;
}

static lending_refusal_t write_refusal(refusal_t refusal) {
  return (lending_refusal_t){
      .lender = write_text(refusal.lender),
      .borrower = {refusal.borrower != NULL, write_text(refusal.borrower)},
      .reason = write_text(refusal.reason),
  };
}

static lending_partition_set_t write_set(partition_set_t set) {
  lending_partition_set_t written = {.name = write_text(set.name)};
  WRITE_EACH(written.members, set.members, write_text);
  return written;
}

static lending_plan_t write_plan(const plan_t *plan) {
  lending_plan_t written = {
      .order = plan->least_used_first ? LENDING_GRANT_ORDER_LEAST_USED : LENDING_GRANT_ORDER_AS_LISTED,
      .weights = write_weights(plan->weights),
      .ask_again = {plan->ask_again != NULL, write_text(plan->ask_again)},
      .state = {allocate(plan->state.size, 1), plan->state.size},
  };
  if (plan->state.size) memcpy(written.state.ptr, plan->state.data, plan->state.size);
  WRITE_EACH(written.grants, plan->grants, write_grant);
  WRITE_EACH(written.refusals, plan->refusals, write_refusal);
  WRITE_EACH(written.sets, plan->sets, write_set);
  return written;
}

void exports_sharing_describe(common_description_t *answer) { *answer = write_description(); }

bool exports_sharing_validate(bindings_string_t *config, cluster_needs_t *answer,
                              bindings_string_t *error) {
  needs_t needs = policy_needs(read_config(config));
  if (has_failed(needs.error, error)) return false;
  *answer = (cluster_needs_t){
      .mentions = write_mentions(&needs),
      .usage = needs.usage,
      .loans = needs.loans,
      .demand = needs.demand,
      .data = needs.data,
  };
  WRITE_EACH(answer->zones, needs.zones, write_text);
  WRITE_EACH(answer->nodes, needs.nodes, write_text);
  WRITE_EACH(answer->jobs, needs.jobs, write_text);
  return true;
}

bool exports_sharing_plan(bindings_string_t *config, cluster_view_t *given, lending_plan_t *answer,
                          bindings_string_t *error) {
  view_t view = read_view(given);
  plan_t plan = policy_plan(read_config(config), &view);
  if (has_failed(plan.error, error)) return false;
  *answer = write_plan(&plan);
  return true;
}
