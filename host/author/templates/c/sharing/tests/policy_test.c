#include <assert.h>
#include <stdlib.h>

#include "heddle.h"

int main(void) {
  view_t view = {0};
  PUSH(view.partitions, .name = "accel", .lendable = true);
  PUSH(view.partitions.items[0].capacity, "gpu", 8);
  PUSH(view.partitions.items[0].used, "gpu", 2);

  plan_t plan = policy_plan(json_parse("{\"keep-percent\": 25, \"grace\": \"30s\"}"), &view);
  assert(plan.grants.count == 1);
  assert(atof(plan.grants.items[0].limit.items[0].most) == 4);
}
