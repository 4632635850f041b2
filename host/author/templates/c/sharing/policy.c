// Each non-exclusive partition lends what its own work leaves, less a reserve.
#include "heddle.h"

needs_t policy_needs(const json_t *config) {
  (void)config;
  return (needs_t){.usage = true};
}

static amounts_t spare(const partition_t *lender, double keep_percent, bool *has_any) {
  amounts_t amounts = {0};
  EACH(capacity, lender->capacity) {
    double used = amount_of(lender->used, capacity->resource);
    double amount = capacity->value * (100 - keep_percent) / 100 - used;
    PUSH(amounts, .resource = capacity->resource, .value = amount > 0 ? amount : 0);
    *has_any = *has_any || amount > 0;
  }
  return amounts;
}

plan_t policy_plan(const json_t *config, const view_t *view) {
  plan_t plan = {0};
  EACH(lender, view->partitions) {
    if (!lender->lendable) continue;
    bool has_any = false;
    amounts_t amounts = spare(lender, json_at(config, "keep-percent")->number, &has_any);
    if (lender->exclusive) {
      PUSH(plan.refusals, .lender = lender->name, .reason = "it is exclusive");
    } else if (!has_any) {
      PUSH(plan.refusals, .lender = lender->name, .reason = "it has nothing to spare");
    } else {
      PUSH(plan.grants, .lender = lender->name, .borrowers = EVERYONE, .limit = limit_of(amounts),
           .grace = json_at(config, "grace")->text);
    }
  }
  return plan;
}
