// Package policy has each non-exclusive partition lend what its own work leaves, less a reserve.
package policy

import (
	"math/bits"
	"slices"

	"heddle/common"
	"heddle/lending"
	"heddle/wit"
)

// Validate runs once, when the policy is loaded.
func Validate(text string) wit.Result[common.Mentions] {
	if _, err := parseConfig(text); err != nil {
		return wit.Err[common.Mentions](err)
	}
	return wit.Ok(common.Mentions{})
}

// Plan says who may borrow what, until the next plan.
func Plan(text string, view lending.View) wit.Result[lending.Plan] {
	config, err := parseConfig(text)
	if err != nil {
		return wit.Err[lending.Plan](err)
	}
	var plan lending.Plan
	for _, lender := range view.Partitions {
		if !lender.Lendable {
			continue
		}
		refuse := func(reason string) {
			plan.Refusals = append(plan.Refusals, lending.Refusal{Lender: lender.Id, Reason: reason})
		}
		limit := spare(lender, config.keepPercent)
		switch {
		case lender.Exclusive:
			refuse("it is exclusive")
		case len(view.Partitions) == 1:
			refuse("there is no other partition")
		case !slices.ContainsFunc(limit, func(c lending.Cap) bool { return c.Amount > 0 }):
			refuse("it has nothing to spare")
		default:
			plan.Grants = append(plan.Grants, lending.Grant{
				Lender:    lender.Id,
				Borrowers: others(view, lender.Id),
				Limit:     limit,
				Grace:     config.graceSeconds * 1000,
			})
		}
	}
	return wit.Ok(plan)
}

func spare(lender lending.Partition, keepPercent uint64) []lending.Cap {
	limit := make([]lending.Cap, len(lender.Capacity))
	for kind, capacity := range lender.Capacity {
		// A capacity times 100 can overflow 64 bits.
		high, low := bits.Mul64(capacity, keepPercent)
		reserve, _ := bits.Div64(high, low, 100)
		room := capacity - reserve
		limit[kind] = lending.Cap{Kind: uint32(kind), Amount: room - min(room, lender.Used[kind])}
	}
	return limit
}

func others(view lending.View, one lending.PartitionId) (ids []lending.PartitionId) {
	for i := range view.Partitions {
		if id := view.Partitions[i].Id; id != one {
			ids = append(ids, id)
		}
	}
	return ids
}
