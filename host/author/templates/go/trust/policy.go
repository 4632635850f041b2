// Package policy trusts nodes that prove Secure Boot and listed firmware, and keeps some queues on
// them.
package policy

import (
	"slices"

	"heddle"
)

// Config has the keys of config.schema.json.
type Config struct {
	Firmware, Queues []string
}

// Needs runs once, when the policy is loaded.
func Needs(config Config) (heddle.Needs, error) {
	return heddle.Needs{Queues: config.Queues}, nil
}

// Appraise says how far a node is trusted, and for how long.
func Appraise(config Config, subject heddle.Subject) (heddle.Verdict, error) {
	if subject.Evidence == nil || !subject.Evidence.SecureBoot {
		return heddle.Verdict{Reason: "Secure Boot is not known to be on"}, nil
	}
	if !slices.Contains(config.Firmware, subject.Evidence.Pcr("sha256", 0).Value) {
		return heddle.Verdict{Reason: "PCR 0 shows no listed firmware"}, nil
	}
	reason := "Secure Boot is on and the firmware is listed"
	return heddle.Verdict{Level: 1, Reason: reason, Lifetime: "10m"}, nil
}

// Admit says whether a class of tasks may run on a class of nodes.
func Admit(config Config, workload heddle.Workload, node heddle.NodeTrust) (heddle.Admission, error) {
	for _, subtree := range config.Queues {
		if node.Level == 0 && workload.IsIn(subtree) {
			return heddle.Admission{Reason: subtree + " needs a trusted node"}, nil
		}
	}
	return heddle.Admission{Allow: true}, nil
}
