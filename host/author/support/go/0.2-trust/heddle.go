// Package heddle has what a trust policy sees and answers. `heddle policy build` rewrites it.
//
// The package policy has these three functions, and wit/0.2/policy.wit documents every field.
// Config is any type that encoding/json can read the config into.
//
//	func Needs(config Config) (heddle.Needs, error)
//	func Appraise(config Config, subject heddle.Subject) (heddle.Verdict, error)
//	func Admit(config Config, workload heddle.Workload, node heddle.NodeTrust) (heddle.Admission, error)
package heddle

import "strings"

// WorkClass is work that never shares a node with the work of another class.
type WorkClass struct {
	Name, Jobs string
	PerUser    bool
}

// Needs is what the policy must see, and which work it keeps apart.
type Needs struct {
	// With Labels it is asked about nodes without evidence too, and whenever labels change.
	Labels, Data bool
	Zones        []string
	Apart        []WorkClass
	// These are names in the config, which the cluster must have.
	Partitions, Queues, Resources []string
}

// Event is one measurement. Its digest is in lower-case hex.
type Event struct {
	Digest string
	// Data is nil if the log lacks it.
	Data []byte
}

// Pcr is a register that the node's TPM has signed. Its value is in lower-case hex.
type Pcr struct {
	Bank  string
	Index int
	Value string
	// HasLog is false if no log accounts for the value, which a node can bring about.
	HasLog bool
	Events []Event
}

// Evidence is what the host has verified of one node.
type Evidence struct {
	Pcrs []Pcr
	// SecureBoot is whether the log proves it on, and SecureBootOff whether it proves it off.
	SecureBoot, SecureBootOff bool
	Facts                     map[string]string
}

// Pcr returns one register, or the zero value if the node has not quoted it.
func (e *Evidence) Pcr(bank string, index int) Pcr {
	for _, pcr := range e.Pcrs {
		if pcr.Bank == bank && pcr.Index == index {
			return pcr
		}
	}
	return Pcr{}
}

// Subject is one node to be judged.
type Subject struct {
	Node   string
	Labels map[string]string
	// Evidence is nil only for a policy that needs Labels.
	Evidence *Evidence
	// At is in seconds since 1970.
	At float64
	// Clocks go by zone.
	Clocks      map[string]Clock
	Data, Facts map[string]string
}

// Verdict says how far a node is trusted. Level 0 is not at all.
type Verdict struct {
	Level  uint32
	Reason string
	// Lifetime is 10m by default.
	Lifetime   Duration
	Attributes map[string]string
}

// NodeTrust is a class of nodes. Only a verdict in force has a level or attributes.
type NodeTrust struct {
	// State is "unknown", "expired", "untrusted" or "trusted".
	State             string
	Level             uint32
	Attributes, Facts map[string]string
}

// Workload is a class of tasks. Whoever submits a job chooses its tags.
type Workload struct {
	// User is empty for a job without one.
	Queue, User   string
	Tags, JobTags []string
	Borrowed      bool
	Facts         map[string]string
}

// IsIn says whether the workload's queue is subtree or below it.
func (w Workload) IsIn(subtree string) bool {
	return strings.HasPrefix(w.Queue+".", subtree+".")
}

// Admission is a denial unless Allow is set. `heddle explain` shows a denial's Reason.
type Admission struct {
	Allow  bool
	Reason string
}
