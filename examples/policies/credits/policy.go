// Package policy lets a partition borrow for as long as it has credits, which it earns by lending.
package policy

import (
	"encoding/json"
	"slices"

	"heddle/common"
	"heddle/lending"
	"heddle/wit"
)

const graceMillis = 30_000

// Validate runs once, when the policy is loaded.
func Validate(text string) wit.Result[common.Mentions] {
	config, err := parseConfig(text)
	if err != nil {
		return wit.Err[common.Mentions](err)
	}
	return wit.Ok(common.Mentions{Resources: []string{config.resource}})
}

// Plan settles the accounts, and lends to those in credit.
func Plan(text string, view lending.View) wit.Result[lending.Plan] {
	config, err := parseConfig(text)
	if err != nil {
		return wit.Err[lending.Plan](err)
	}
	ledger := readLedger(view.State)
	ledger.settle(view.Now)
	ledger.recordLoans(view, config.resource)

	var solvent []lending.PartitionId
	for _, partition := range view.Partitions {
		if config.allowance+ledger.Accounts[partition.Id].Earned > 0 {
			solvent = append(solvent, partition.Id)
		}
	}
	plan := lendTo(solvent, view)
	plan.AskAgain = ledger.nextCrossing(config.allowance)
	if plan.State, err = json.Marshal(ledger); err != nil {
		return wit.Err[lending.Plan](err)
	}
	return wit.Ok(plan)
}

func lendTo(solvent []lending.PartitionId, view lending.View) (plan lending.Plan) {
	for _, lender := range view.Partitions {
		if !lender.Lendable {
			continue
		}
		refuse := func(reason string) {
			plan.Refusals = append(plan.Refusals, lending.Refusal{Lender: lender.Id, Reason: reason})
		}
		if lender.Exclusive {
			refuse("it is exclusive")
			continue
		}
		isLender := func(id lending.PartitionId) bool { return id == lender.Id }
		borrowers := slices.DeleteFunc(slices.Clone(solvent), isLender)
		if len(borrowers) > 0 {
			grant := lending.Grant{Lender: lender.Id, Borrowers: borrowers, Grace: graceMillis}
			plan.Grants = append(plan.Grants, grant)
		}
		if len(borrowers) < len(view.Partitions)-1 {
			refuse("the borrower has no credits left")
		}
	}
	return plan
}
