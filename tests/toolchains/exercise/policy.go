// Package policy uses all of the library, or misbehaves as its config says.
package policy

import (
	"errors"
	"fmt"
	"strings"

	"heddle"
)

type Config struct {
	Do, Words string
	Span      heddle.Duration
}

type state struct {
	Calls int `json:"calls"`
}

func Needs(config Config) (heddle.Needs, error) {
	if config.Do == "refuse" {
		return heddle.Needs{}, errors.New("not today")
	}
	return heddle.Needs{
		Usage: true, Loans: true, Demand: true, Data: true,
		Zones: []string{"Europe/Berlin"}, Nodes: []string{"ssd"}, Jobs: []string{"gang"},
	}, nil
}

func Plan(config Config, view heddle.View) (heddle.Plan, error) {
	switch config.Do {
	case "crash":
		crash(view)
	case "spin":
		spin()
	case "hoard":
		hoard()
	}
	return echo(config, view), nil
}

func crash(view heddle.View) string {
	return view.Partitions[99].Name
}

func spin() {
	for {
	}
}

var heap [][]byte

func hoard() {
	for {
		heap = append(heap, make([]byte, 8<<20))
	}
}

func words(values ...any) string {
	return strings.ToLower(strings.TrimSpace(fmt.Sprintln(values...)))
}

func echo(config Config, view heddle.View) heddle.Plan {
	lab, clock := view.Lenders()[2], view.Clocks["Europe/Berlin"]
	loan, demand, ssd := lab.Loans[0], lab.Demand[0], lab.Nodes["ssd"]
	plan := heddle.Plan{
		LeastUsedFirst: true,
		Weights:        map[string]float64{"ads": 0.5},
		Sets:           map[string][]string{"@all": {"default", "ads"}},
		AskAgain:       "1m",
		State:          state{heddle.LoadState[state](view).Calls + 1},
	}
	for _, reason := range []string{
		words(clock.Date, clock.Weekday.String()[:3], clock.Hour, clock.Minute, clock.Second, view.Data["price"], view.StateFrom),
		words(lab.Used["gpu"], lab.Usage["research"]["gpu"], lab.Used["fpga"], lab.Grants["cheap"]["gpu"]),
		words(loan.Borrower, loan.Queue, loan.Tasks, loan.Passes[0], loan.Amounts["gpu"]),
		words(demand.Queue, demand.Tasks, demand.Passes[0], demand.Amounts["gpu"], demand.Since, demand.CanBorrow),
		words(ssd.Count, ssd.Capacity["gpu"], ssd.Used["gpu"], ssd.Lent["gpu"]),
		config.Words,
	} {
		plan.Refusals = append(plan.Refusals, heddle.Refusal{Lender: lab.Name, Borrower: "ads", Reason: reason})
	}
	plan.Lend(heddle.Grant{
		Name: "cheap", Lender: lab.Name,
		Borrowers: []string{"@all"}, Excluded: []string{"default"}, Queues: []string{"web"},
		Nodes: "ssd", Jobs: "gang", When: "price < 100", WholeNodes: true,
		Limit: heddle.Limit{"gpu": "1.5", "memory": "50%"},
		Wait:  heddle.Seconds(config.Span.Seconds()), Grace: "1m",
		Rank: -2, NeverDisplaces: true, Weights: map[string]float64{"ads": 3}, Rebalance: "1h",
	})
	plan.Lend(heddle.Grant{Lender: lab.Name, Borrowers: heddle.Everyone})
	return plan
}
