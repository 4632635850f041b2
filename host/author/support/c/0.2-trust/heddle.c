// `heddle policy build` rewrites this file.
#include "heddle.h"

#include <string.h>

const pcr_t *find_pcr(const evidence_t *evidence, const char *bank, int index) {
  EACH(pcr, evidence->pcrs) {
    if (pcr->index == index && same(pcr->bank, bank)) return pcr;
  }
  return NULL;
}

bool is_in(const workload_t *workload, const char *subtree) {
  size_t length = strlen(subtree);
  if (strncmp(workload->queue, subtree, length) != 0) return false;
  return workload->queue[length] == '\0' || workload->queue[length] == '.';
}
