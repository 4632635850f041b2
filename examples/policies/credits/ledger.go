package policy

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"heddle/lending"
	"heddle/wit"
)

// Looking no further ahead keeps the time to ask again within range.
const horizonMillis = 24 * 60 * 60 * 1000

// The ledger is what one plan leaves for the next.
type ledger struct {
	At       lending.Millis                  `json:"at"`
	Accounts map[lending.PartitionId]account `json:"accounts"`
}

// Credits are floats, since an amount times a duration can overflow any integer.
type account struct {
	// Earned is net of what was spent, and without the allowance.
	Earned float64 `json:"earned"`
	// Rate is what the loans that ran at the ledger's time earn each second.
	Rate float64 `json:"rate"`
}

// An error here would fault every later plan too, so a state that cannot be read starts over.
func readLedger(state []byte) ledger {
	var l ledger
	if len(state) > 0 {
		if err := json.Unmarshal(state, &l); err != nil {
			fmt.Println("starting a new ledger:", err)
			l = ledger{}
		}
	}
	if l.Accounts == nil {
		l.Accounts = map[lending.PartitionId]account{}
	}
	return l
}

// A change of loans causes a plan, so the last plan's rates have held until now.
func (l *ledger) settle(now lending.Millis) {
	seconds := float64(now-min(now, l.At)) / 1000
	for id, a := range l.Accounts {
		l.Accounts[id] = account{Earned: a.Earned + a.Rate*seconds}
	}
	l.At = now
}

func (l *ledger) recordLoans(view lending.View, resource string) {
	kind := slices.IndexFunc(view.Resources, func(r lending.ResourceKind) bool { return r.Name == resource })
	if kind < 0 {
		return
	}
	for _, lender := range view.Partitions {
		for _, loan := range lender.Loans {
			rate := float64(loan.Amounts[kind]) / float64(view.Resources[kind].Scale)
			l.addRate(lender.Id, rate)
			l.addRate(loan.Borrower, -rate)
		}
	}
}

func (l *ledger) addRate(id lending.PartitionId, rate float64) {
	a := l.Accounts[id]
	a.Rate += rate
	l.Accounts[id] = a
}

// nextCrossing is when an account next runs out or comes back into credit, if the loans stay.
func (l *ledger) nextCrossing(allowance float64) wit.Option[lending.Millis] {
	soonest := math.Inf(1)
	for _, a := range l.Accounts {
		balance := allowance + a.Earned
		if (balance > 0 && a.Rate < 0) || (balance <= 0 && a.Rate > 0) {
			soonest = min(soonest, -balance/a.Rate*1000)
		}
	}
	if math.IsInf(soonest, 1) {
		return wit.None[lending.Millis]()
	}
	return wit.Some(l.At + lending.Millis(max(1, min(math.Ceil(soonest), horizonMillis))))
}
