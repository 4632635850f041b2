// Package heddle has what a sharing policy sees and answers. `heddle policy build` rewrites it.
//
// The package policy has these two functions, and wit/0.2/policy.wit documents every field. Config
// is any type that encoding/json can read the config into.
//
//	func Needs(config Config) (heddle.Needs, error)
//	func Plan(config Config, view heddle.View) (heddle.Plan, error)
package heddle

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// Needs is what the policy must see beyond the partitions and their capacity.
type Needs struct {
	Usage, Loans, Demand, Data bool
	Zones                      []string
	// Nodes are tests by which each partition's nodes are broken down.
	Nodes []string
	// Jobs are tests by which loans and demand are broken down.
	Jobs []string
	// These are names in the config, which the cluster must have.
	Partitions, Queues, Resources []string
}

// Amounts go by resource, such as 1.5 of "gpu" or so many bytes of "memory".
type Amounts map[string]float64

// Loan is what one queue of another partition runs here.
type Loan struct {
	Borrower string
	// Queue is empty where it is hidden.
	Queue   string
	Passes  []string
	Tasks   int
	Amounts Amounts
}

// Demand is the tasks of one queue that wait because they do not fit at home.
type Demand struct {
	// Queue is empty where it is hidden.
	Queue     string
	Passes    []string
	CanBorrow bool
	Tasks     int
	Amounts   Amounts
	Since     float64
	Facts     map[string]string
}

// NodeGroup is the nodes of one partition that are up and pass one of Needs.Nodes.
type NodeGroup struct {
	Count                int
	Capacity, Used, Lent Amounts
}

// Partition has those parts that Needs asks for. The others are empty.
type Partition struct {
	Name                string
	Exclusive, Lendable bool
	Capacity            Amounts
	// Used is what is used there, apart from loans.
	Used Amounts
	// Usage goes by queue.
	Usage map[string]Amounts
	Loans []Loan
	// Grants is what it has lent, by the grant's name.
	Grants map[string]Amounts
	Demand []Demand
	// Nodes go by test.
	Nodes map[string]NodeGroup
	Facts map[string]string
}

// View is the cluster at one moment.
type View struct {
	// Now is in seconds since 1970.
	Now float64
	// Clocks go by zone.
	Clocks     map[string]Clock
	Data       map[string]string
	Partitions []Partition
	// State is the last plan's. Read it with LoadState.
	State []byte
	// StateFrom is the version that has written State, if that was another component.
	StateFrom string
	Facts     map[string]string
}

// Lenders returns the partitions that this policy decides for.
func (v View) Lenders() (lenders []Partition) {
	for _, partition := range v.Partitions {
		if partition.Lendable {
			lenders = append(lenders, partition)
		}
	}
	return lenders
}

// LoadState returns the last plan's State. That is the zero value at first, and also if it does not
// read as a T, since an error would fault every later plan too.
func LoadState[T any](view View) T {
	var state, zero T
	if len(view.State) == 0 {
		return zero
	}
	if err := json.Unmarshal(view.State, &state); err != nil {
		fmt.Println("the state cannot be read, and is left out:", err)
		return zero
	}
	return state
}

// Limit goes by resource. Each is a quantity such as "64Gi", or a share such as "50%".
type Limit map[string]string

// Limit returns the limit of just these amounts.
func (a Amounts) Limit() Limit {
	limit := make(Limit, len(a))
	for resource, amount := range a {
		limit[resource] = strconv.FormatFloat(amount, 'f', 3, 64)
	}
	return limit
}

// Everyone is the Borrowers of a grant to all partitions.
var Everyone = []string{"*"}

// Grant is permission to run on the lender's idle room. It needs a Lender and Borrowers.
type Grant struct {
	Name, Lender                string
	Borrowers, Excluded, Queues []string
	// Nodes, Jobs and When are tests. An empty one always passes.
	Nodes, Jobs, When string
	WholeNodes        bool
	Limit             Limit
	// Wait is 0s by default, and Grace 15s.
	Wait, Grace Duration
	Rank        int32
	// NeverDisplaces keeps its waiting tasks from displacing loans of a lower rank.
	NeverDisplaces bool
	Weights        map[string]float64
	// Rebalance is "never" by default.
	Rebalance string
}

// Refusal says why a partition does not lend. An empty Borrower means every borrower.
type Refusal struct {
	Lender, Borrower, Reason string
}

// Plan replaces the last plan, and loans that it does not cover are recalled.
type Plan struct {
	Grants   []Grant
	Refusals []Refusal
	// LeastUsedFirst orders neighbouring grants of one name by how little their lenders use.
	LeastUsedFirst bool
	Weights        map[string]float64
	// Sets are partitions under names that begin with "@", for grants to refer to.
	Sets map[string][]string
	// AskAgain is how long after View.Now.
	AskAgain Duration
	// State is anything that encoding/json can write. The next call gets it back.
	State any
}

// Lend adds a grant.
func (p *Plan) Lend(grant Grant) {
	p.Grants = append(p.Grants, grant)
}

// Refuse says why a partition lends to nobody.
func (p *Plan) Refuse(lender, reason string) {
	p.Refusals = append(p.Refusals, Refusal{Lender: lender, Reason: reason})
}
