// `heddle policy build` rewrites this file.

package exports

import (
	"cmp"
	"encoding/json"

	"heddle"
	"heddle/cluster"
	"heddle/lending"
	"heddle/wit"
	"policy"
)

// Validate calls the author's Needs.
func Validate(config string) wit.Result[cluster.Needs] {
	return validate(policy.Needs, config)
}

// Plan calls the author's Plan.
func Plan(config string, view cluster.View) wit.Result[lending.Plan] {
	return plan(policy.Plan, config, view)
}

func validate[Config any](own func(Config) (heddle.Needs, error), text string) wit.Result[cluster.Needs] {
	return call(text, func(config Config) (cluster.Needs, error) {
		needs, err := own(config)
		return cluster.Needs{
			Mentions: mentions(needs),
			Usage:    needs.Usage,
			Loans:    needs.Loans,
			Demand:   needs.Demand,
			Data:     needs.Data,
			Zones:    needs.Zones,
			Nodes:    needs.Nodes,
			Jobs:     needs.Jobs,
		}, err
	})
}

func plan[Config any](own func(Config, heddle.View) (heddle.Plan, error), text string, view cluster.View) wit.Result[lending.Plan] {
	return call(text, func(config Config) (lending.Plan, error) {
		answer, err := own(config, readView(view))
		if err != nil {
			return lending.Plan{}, err
		}
		return writePlan(answer)
	})
}

func readView(view cluster.View) heddle.View {
	return heddle.View{
		Now:        view.Now,
		Clocks:     clocks(view.Clocks),
		Data:       entries(view.Data),
		Partitions: each(view.Partitions, readPartition),
		State:      view.State,
		StateFrom:  view.StateFrom.Or(""),
		Facts:      entries(view.Facts),
	}
}

func readPartition(partition cluster.Partition) heddle.Partition {
	return heddle.Partition{
		Name:      partition.Name,
		Exclusive: partition.Exclusive,
		Lendable:  partition.Lendable,
		Capacity:  amounts(partition.Capacity),
		Used:      amounts(partition.Used),
		Usage: named(partition.Usage, func(usage cluster.Usage) (string, heddle.Amounts) {
			return usage.Queue, amounts(usage.Amounts)
		}),
		Loans: each(partition.Loans, readLoan),
		Grants: named(partition.Grants, func(grant cluster.GrantUse) (string, heddle.Amounts) {
			return grant.Name, amounts(grant.Amounts)
		}),
		Demand: each(partition.Demand, readDemand),
		Nodes:  named(partition.Nodes, readNodeGroup),
		Facts:  entries(partition.Facts),
	}
}

func readLoan(loan cluster.Loan) heddle.Loan {
	return heddle.Loan{
		Borrower: loan.Borrower,
		Queue:    loan.Queue.Or(""),
		Passes:   loan.Passes,
		Tasks:    int(loan.Tasks),
		Amounts:  amounts(loan.Amounts),
	}
}

func readDemand(demand cluster.Demand) heddle.Demand {
	return heddle.Demand{
		Queue:     demand.Queue.Or(""),
		Passes:    demand.Passes,
		CanBorrow: demand.CanBorrow,
		Tasks:     int(demand.Tasks),
		Amounts:   amounts(demand.Amounts),
		Since:     demand.Since,
		Facts:     entries(demand.Facts),
	}
}

func readNodeGroup(group cluster.NodeGroup) (string, heddle.NodeGroup) {
	return group.Test, heddle.NodeGroup{
		Count:    int(group.Count),
		Capacity: amounts(group.Capacity),
		Used:     amounts(group.Used),
		Lent:     amounts(group.Lent),
	}
}

func amounts(listed []cluster.Amount) heddle.Amounts {
	return named(listed, func(amount cluster.Amount) (string, float64) { return amount.Resource, amount.Value })
}

func writePlan(plan heddle.Plan) (written lending.Plan, err error) {
	written = lending.Plan{
		Grants:  each(plan.Grants, writeGrant),
		Weights: writeWeights(plan.Weights),
		Sets: sorted(plan.Sets, func(name string, members []string) lending.PartitionSet {
			return lending.PartitionSet{Name: name, Members: members}
		}),
		Refusals: each(plan.Refusals, func(it heddle.Refusal) lending.Refusal {
			return lending.Refusal{Lender: it.Lender, Borrower: unlessEmpty(it.Borrower), Reason: it.Reason}
		}),
		AskAgain: unlessEmpty(string(plan.AskAgain)),
	}
	if plan.LeastUsedFirst {
		written.Order = lending.GrantOrder_LeastUsed
	}
	if plan.State != nil {
		written.State, err = json.Marshal(plan.State)
	}
	return written, err
}

func writeGrant(grant heddle.Grant) lending.Grant {
	return lending.Grant{
		Name:       grant.Name,
		Lender:     grant.Lender,
		Borrowers:  grant.Borrowers,
		Excluded:   grant.Excluded,
		Queues:     grant.Queues,
		Nodes:      unlessEmpty(grant.Nodes),
		Jobs:       unlessEmpty(grant.Jobs),
		When:       unlessEmpty(grant.When),
		WholeNodes: grant.WholeNodes,
		Limit: sorted(grant.Limit, func(resource, most string) lending.Cap {
			return lending.Cap{Resource: resource, Most: most}
		}),
		Wait:      string(cmp.Or(grant.Wait, "0s")),
		Grace:     string(cmp.Or(grant.Grace, "15s")),
		Rank:      grant.Rank,
		Displaces: !grant.NeverDisplaces,
		Weights:   writeWeights(grant.Weights),
		Rebalance: cmp.Or(grant.Rebalance, "never"),
	}
}

func writeWeights(weights map[string]float64) wit.Option[[]lending.Weight] {
	if weights == nil {
		return wit.None[[]lending.Weight]()
	}
	return wit.Some(sorted(weights, func(borrower string, value float64) lending.Weight {
		return lending.Weight{Borrower: borrower, Value: value}
	}))
}

func unlessEmpty(text string) wit.Option[string] {
	if text == "" {
		return wit.None[string]()
	}
	return wit.Some(text)
}
