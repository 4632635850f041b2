// Package policy trusts nodes that prove Secure Boot and listed firmware, and keeps some queues on
// them.
package policy

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"heddle/appraisal"
	"heddle/common"
	"heddle/wit"
)

const lifetimeMillis = 10 * 60 * 1000

// Validate runs once, when the policy is loaded.
func Validate(text string) wit.Result[common.Mentions] {
	config, err := parseConfig(text)
	if err != nil {
		return wit.Err[common.Mentions](err)
	}
	for _, digest := range config.firmware {
		if len(digest) != 64 || strings.Trim(digest, "0123456789abcdef") != "" {
			err := errors.New("each of `firmware` must be 64 lower-case hex digits")
			return wit.Err[common.Mentions](err)
		}
	}
	return wit.Ok(common.Mentions{Queues: config.queues})
}

// Appraise says how far a node is trusted, and for how long.
func Appraise(text string, claims appraisal.Claims) wit.Result[appraisal.Verdict] {
	config, err := parseConfig(text)
	if err != nil {
		return wit.Err[appraisal.Verdict](err)
	}
	if !claims.SecureBoot.Or(false) {
		return wit.Ok(appraisal.Verdict{Reason: "Secure Boot is not known to be on"})
	}
	for _, pcr := range claims.Pcrs {
		isFirmware := pcr.Bank == "sha256" && pcr.Index == 0
		if isFirmware && slices.Contains(config.firmware, hex.EncodeToString(pcr.Value)) {
			reason := "Secure Boot is on and the firmware is listed"
			return wit.Ok(appraisal.Verdict{Level: 1, Lifetime: lifetimeMillis, Reason: reason})
		}
	}
	return wit.Ok(appraisal.Verdict{Reason: "PCR 0 shows no listed firmware"})
}

// Admit says whether a class of tasks may run on a class of nodes.
func Admit(text string, workload appraisal.Workload, node appraisal.NodeTrust) wit.Result[appraisal.Admission] {
	config, err := parseConfig(text)
	if err != nil {
		return wit.Err[appraisal.Admission](err)
	}
	for _, subtree := range config.queues {
		if node.Level == 0 && strings.HasPrefix(workload.Queue+".", subtree+".") {
			return wit.Ok(appraisal.MakeAdmissionDeny(subtree + " needs a trusted node"))
		}
	}
	return wit.Ok(appraisal.MakeAdmissionAllow())
}
