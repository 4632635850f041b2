#include <assert.h>

#include "heddle.h"

int main(void) {
  const json_t *config = json_parse("{\"queues\": [\"finance\"]}");
  workload_t payroll = {.queue = "finance.payroll"};
  assert(policy_admit(config, &payroll, &(node_trust_t){.level = 1}).allow);
  assert(!policy_admit(config, &payroll, &(node_trust_t){.level = 0}).allow);
}
