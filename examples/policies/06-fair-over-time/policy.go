// Package policy shares idle room fairly over time: the more a team has borrowed, the less it weighs.
package policy

import (
	"maps"
	"math"
	"slices"

	"heddle"
)

// Config has the keys of config.schema.json.
type Config struct {
	HalfLife  heddle.Duration `json:"half-life"`
	Rebalance string
}

// The ledger goes by names and owes nothing to the config, so it outlives restarts and new configs.
type ledger struct {
	At float64 `json:"at"`
	// Hours are each team's GPU-hours on loans, faded. Held are the GPUs that it had at the time At.
	Hours map[string]float64 `json:"hours"`
	Held  map[string]float64 `json:"held"`
}

// Needs asks for the loans, so each change in them brings a new plan.
func Needs(Config) (heddle.Needs, error) {
	return heddle.Needs{Loans: true}, nil
}

// Plan brings the ledger up to date, and lends to everyone by its weights.
func Plan(config Config, view heddle.View) (heddle.Plan, error) {
	halfLife := max(config.HalfLife.Seconds(), 60)
	books := settle(heddle.LoadState[ledger](view), view, halfLife)
	plan := heddle.Plan{Weights: weights(books.Hours), State: books, AskAgain: heddle.Seconds(halfLife / 24)}
	for _, lender := range view.Lenders() {
		if lender.Exclusive {
			plan.Refuse(lender.Name, "it is exclusive")
			continue
		}
		plan.Lend(heddle.Grant{Lender: lender.Name, Borrowers: heddle.Everyone, Rebalance: config.Rebalance})
	}
	return plan, nil
}

func settle(last ledger, view heddle.View, halfLife float64) ledger {
	books := ledger{At: view.Now, Hours: map[string]float64{}, Held: map[string]float64{}}
	elapsed := max(0, view.Now-last.At)
	for _, team := range view.Partitions {
		hours := last.Hours[team.Name]*math.Exp2(-elapsed/halfLife) + last.Held[team.Name]*elapsed/3600
		if hours > 0 {
			books.Hours[team.Name] = hours
		}
		for _, loan := range team.Loans {
			books.Held[loan.Borrower] += loan.Amounts["gpu"]
		}
	}
	return books
}

// A team's weight is halved for each time that it has had the mean. One without an entry weighs 1.
func weights(hours map[string]float64) map[string]float64 {
	mean, weights := 0.0, map[string]float64{}
	for _, team := range slices.Sorted(maps.Keys(hours)) {
		mean += hours[team] / float64(len(hours))
	}
	for team, own := range hours {
		weights[team] = math.Exp2(-min(own/mean, 10))
	}
	return weights
}
