// `heddle policy build` rewrites this file.

package exports

import (
	"cmp"

	"heddle"
	"heddle/appraisal"
	"heddle/common"
	"heddle/wit"
	"policy"
)

// In the order of the WIT's enum.
var trustStates = []string{"unknown", "expired", "untrusted", "trusted"}

// Validate calls the author's Needs.
func Validate(config string) wit.Result[appraisal.Needs] {
	return validate(policy.Needs, config)
}

// Appraise calls the author's Appraise.
func Appraise(config string, subject appraisal.Subject) wit.Result[appraisal.Verdict] {
	return appraise(policy.Appraise, config, readSubject(subject))
}

// Admit calls the author's Admit.
func Admit(config string, workload appraisal.Workload, node appraisal.NodeTrust) wit.Result[appraisal.Admission] {
	return admit(policy.Admit, config, readWorkload(workload), readTrust(node))
}

func validate[Config any](own func(Config) (heddle.Needs, error), text string) wit.Result[appraisal.Needs] {
	return call(text, func(config Config) (appraisal.Needs, error) {
		needs, err := own(config)
		return appraisal.Needs{
			Mentions: mentions(needs),
			Labels:   needs.Labels,
			Data:     needs.Data,
			Zones:    needs.Zones,
			Apart: each(needs.Apart, func(class heddle.WorkClass) appraisal.WorkClass {
				return appraisal.WorkClass(class)
			}),
		}, err
	})
}

func appraise[Config any](
	own func(Config, heddle.Subject) (heddle.Verdict, error), text string, subject heddle.Subject,
) wit.Result[appraisal.Verdict] {
	return call(text, func(config Config) (appraisal.Verdict, error) {
		verdict, err := own(config, subject)
		return appraisal.Verdict{
			Level: verdict.Level,
			Attributes: sorted(verdict.Attributes, func(key, value string) common.Entry {
				return common.Entry{Key: key, Value: value}
			}),
			Lifetime: string(cmp.Or(verdict.Lifetime, "10m")),
			Reason:   verdict.Reason,
		}, err
	})
}

func admit[Config any](
	own func(Config, heddle.Workload, heddle.NodeTrust) (heddle.Admission, error),
	text string, workload heddle.Workload, node heddle.NodeTrust,
) wit.Result[appraisal.Admission] {
	return call(text, func(config Config) (appraisal.Admission, error) {
		admission, err := own(config, workload, node)
		if admission.Allow {
			return appraisal.MakeAdmissionAllow(), err
		}
		return appraisal.MakeAdmissionDeny(admission.Reason), err
	})
}

func readSubject(subject appraisal.Subject) heddle.Subject {
	read := heddle.Subject{
		Node:   subject.Node,
		Labels: entries(subject.Labels),
		At:     subject.At,
		Clocks: clocks(subject.Clocks),
		Data:   entries(subject.Data),
		Facts:  entries(subject.Facts),
	}
	if evidence, ok := subject.Evidence.Get(); ok {
		read.Evidence = &heddle.Evidence{
			Pcrs:          each(evidence.Pcrs, readPcr),
			SecureBoot:    evidence.SecureBoot.Or(false),
			SecureBootOff: !evidence.SecureBoot.Or(true),
			Facts:         entries(evidence.Facts),
		}
	}
	return read
}

func readPcr(pcr appraisal.Pcr) heddle.Pcr {
	events, hasLog := pcr.Events.Get()
	return heddle.Pcr{
		Bank:   pcr.Bank,
		Index:  int(pcr.Index),
		Value:  pcr.Value,
		HasLog: hasLog,
		Events: each(events, func(event appraisal.Event) heddle.Event {
			return heddle.Event{Digest: event.Digest, Data: event.Data.Or(nil)}
		}),
	}
}

func readWorkload(workload appraisal.Workload) heddle.Workload {
	return heddle.Workload{
		Queue:    workload.Queue,
		User:     workload.User.Or(""),
		Tags:     workload.Tags,
		JobTags:  workload.JobTags,
		Borrowed: workload.Borrowed,
		Facts:    entries(workload.Facts),
	}
}

func readTrust(node appraisal.NodeTrust) heddle.NodeTrust {
	return heddle.NodeTrust{
		State:      trustStates[node.State],
		Level:      node.Level,
		Attributes: entries(node.Attributes),
		Facts:      entries(node.Facts),
	}
}
