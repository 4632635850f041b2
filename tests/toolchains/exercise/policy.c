// Uses all of the library, or misbehaves as its config says.
#undef NDEBUG
#include <assert.h>
#include <string.h>

#include "heddle.h"

needs_t policy_needs(const json_t *config) {
  if (same(json_at(config, "do")->text, "refuse")) return (needs_t){.error = "not today"};
  return (needs_t){.usage = true, .loans = true, .demand = true, .data = true,
                   .zones = TEXTS("Europe/Berlin"), .nodes = TEXTS("ssd"), .jobs = TEXTS("gang")};
}

static void crash(const view_t *view) { assert(view->partitions.count > 99); }

static void spin(void) {
  for (volatile int forever = 1; forever;) continue;
}

static void hoard(void) {
  for (void *volatile last = allocate(1, 1); last;) last = allocate(8 << 20, 1);
}

static double gpus(amounts_t amounts) { return amount_of(amounts, "gpu"); }

static texts_t reasons(const view_t *view, const partition_t *lab) {
  const zone_clock_t *clock = view->clocks.items;
  const loan_t *loan = lab->loans.items;
  const demand_t *demand = lab->demand.items;
  const node_group_t *ssd = lab->nodes.items;
  return TEXTS(
      format("%s %s %d %d %g %s %s", clock->date, clock->weekday, clock->hour, clock->minute,
             clock->second, value_of(view->data, "price"), view->state_from),
      format("%g %g %g %g", gpus(lab->used), gpus(lab->usage.items->amounts),
             amount_of(lab->used, "fpga"), gpus(lab->grants.items->amounts)),
      format("%s %s %u %s %g", loan->borrower, loan->queue, loan->tasks, *loan->passes.items,
             gpus(loan->amounts)),
      format("%s %u %s %g %g %s", demand->queue, demand->tasks, *demand->passes.items,
             gpus(demand->amounts), demand->since, demand->can_borrow ? "true" : "false"),
      format("%u %g %g %g", ssd->count, gpus(ssd->capacity), gpus(ssd->used), gpus(ssd->lent)));
}

static plan_t echo(const json_t *config, const view_t *view) {
  const partition_t *lab = &view->partitions.items[2];
  const json_t *last = json_parse(format("%.*s", (int)view->state.size, view->state.data));
  const char *state = format("{\"calls\":%g}", json_at(last, "calls")->number + 1);
  plan_t plan = {.least_used_first = true, .ask_again = "1m"};
  plan.state = (bytes_t){(const uint8_t *)state, strlen(state)};
  PUSH(plan.weights, "ads", 0.5);
  PUSH(plan.sets, "@all", TEXTS("default", "ads"));

  texts_t texts = reasons(view, lab);
  PUSH(texts, json_at(config, "words")->text);
  EACH(reason, texts) PUSH(plan.refusals, .lender = lab->name, .reason = *reason, .borrower = "ads");

  PUSH(plan.grants, .name = "cheap", .lender = lab->name, .borrowers = TEXTS("@all"),
       .excluded = TEXTS("default"), .queues = TEXTS("web"), .nodes = "ssd", .jobs = "gang",
       .when = "price < 100", .whole_nodes = true, .grace = "1m", .rank = -2,
       .wait = duration(seconds(json_at(config, "span")->text)), .never_displaces = true,
       .rebalance = "1h");
  PUSH(plan.grants.items->limit, "gpu", "1.5");
  PUSH(plan.grants.items->limit, "memory", "50%");
  PUSH(plan.grants.items->weights, "ads", 3);
  PUSH(plan.grants, .lender = lab->name, .borrowers = EVERYONE);
  return plan;
}

plan_t policy_plan(const json_t *config, const view_t *view) {
  const char *deed = json_at(config, "do")->text;
  if (same(deed, "crash")) crash(view);
  if (same(deed, "spin")) spin();
  if (same(deed, "hoard")) hoard();
  return echo(config, view);
}
