package policy

import (
	"testing"

	"heddle"
)

func TestAListedSubtreeNeedsATrustedNode(t *testing.T) {
	config, payroll := Config{Queues: []string{"finance"}}, heddle.Workload{Queue: "finance.payroll"}
	for level, want := range []bool{false, true} {
		if got, _ := Admit(config, payroll, heddle.NodeTrust{Level: uint32(level)}); got.Allow != want {
			t.Errorf("at level %d got %v, want %v", level, got.Allow, want)
		}
	}
}
