// `heddle policy build` rewrites this file.
#include "heddle.h"

double amount_of(amounts_t amounts, const char *resource) {
  EACH(amount, amounts) {
    if (same(amount->resource, resource)) return amount->value;
  }
  return 0;
}

limit_t limit_of(amounts_t amounts) {
  limit_t limit = {0};
  EACH(amount, amounts) PUSH(limit, amount->resource, format("%.3f", amount->value));
  return limit;
}
