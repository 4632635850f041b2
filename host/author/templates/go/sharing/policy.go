// Package policy has each non-exclusive partition lend what its own work leaves, less a reserve.
package policy

import "heddle"

// Config has the keys of config.schema.json.
type Config struct {
	KeepPercent float64 `json:"keep-percent"`
	Grace       heddle.Duration
}

// Needs runs once, when the policy is loaded.
func Needs(Config) (heddle.Needs, error) {
	return heddle.Needs{Usage: true}, nil
}

// Plan says who may borrow what, until the next plan.
func Plan(config Config, view heddle.View) (plan heddle.Plan, err error) {
	for _, lender := range view.Lenders() {
		amounts, hasAny := spare(lender, config.KeepPercent)
		switch {
		case lender.Exclusive:
			plan.Refuse(lender.Name, "it is exclusive")
		case !hasAny:
			plan.Refuse(lender.Name, "it has nothing to spare")
		default:
			plan.Lend(heddle.Grant{
				Lender:    lender.Name,
				Borrowers: heddle.Everyone,
				Limit:     amounts.Limit(),
				Grace:     config.Grace,
			})
		}
	}
	return plan, nil
}

func spare(lender heddle.Partition, keepPercent float64) (amounts heddle.Amounts, hasAny bool) {
	amounts = heddle.Amounts{}
	for resource, capacity := range lender.Capacity {
		amounts[resource] = max(0, capacity*(100-keepPercent)/100-lender.Used[resource])
		hasAny = hasAny || amounts[resource] > 0
	}
	return amounts, hasAny
}
