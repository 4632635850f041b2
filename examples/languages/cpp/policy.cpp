// The more of the lendable capacity a partition brings, the more it may borrow under contention.
#include <algorithm>
#include <ranges>
#include <span>
#include <vector>

extern "C" {
#include "heddle.h"
}

namespace {

// Hands a vector to the library as one of its lists. The instance ends with the call, and frees it.
template <typename List, typename Item>
void fill(List& list, const std::vector<Item>& items) {
  list.items = static_cast<Item*>(allocate(items.size(), sizeof(Item)));
  list.count = list.room = items.size();
  std::ranges::copy(items, list.items);
}

// From 1 for a partition that offers nothing, to 1 + `bonus` for the one that offers the most.
std::vector<weight_t> weigh(std::span<const partition_t> partitions, const json_t* config) {
  const char* resource = json_at(config, "resource")->text;
  const double bonus = json_at(config, "bonus")->number;
  const auto offer = [resource](const partition_t& partition) {
    return partition.exclusive ? 0 : amount_of(partition.capacity, resource);
  };
  double most = 0;
  for (const partition_t& partition : partitions) most = std::max(most, offer(partition));

  std::vector<weight_t> weights;
  for (const partition_t& partition : partitions) {
    if (offer(partition) > 0) {
      weights.push_back(
          {.borrower = partition.name, .value = 1 + (bonus * offer(partition) / most)});
    }
  }
  return weights;
}

}  // namespace

// Capacity is always in the view, so the policy is asked again only when nodes come or go.
needs_t policy_needs(const json_t* config) {
  needs_t needs{};
  fill(needs.resources, std::vector{json_at(config, "resource")->text});
  return needs;
}

plan_t policy_plan(const json_t* config, const view_t* view) {
  const std::span<const partition_t> partitions(view->partitions.items, view->partitions.count);
  std::vector<grant_t> grants;
  std::vector<refusal_t> refusals;
  for (const partition_t& lender : partitions | std::views::filter(&partition_t::lendable)) {
    if (lender.exclusive) {
      refusals.push_back({.lender = lender.name, .reason = "it is exclusive", .borrower = nullptr});
      continue;
    }
    grant_t grant{};
    grant.lender = lender.name;
    grant.grace = json_at(config, "grace")->text;
    // A loan that would lose more than an hour's work stays, whatever the weights.
    grant.rebalance = "1h";
    fill(grant.borrowers, std::vector{"*"});
    grants.push_back(grant);
  }

  plan_t plan{};
  fill(plan.grants, grants);
  fill(plan.refusals, refusals);
  fill(plan.weights, weigh(partitions, config));
  return plan;
}
