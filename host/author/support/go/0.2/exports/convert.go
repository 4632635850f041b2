// Package exports connects the package policy to the bindings. `heddle policy build` rewrites it.
package exports

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"heddle"
	"heddle/common"
	"heddle/coverage"
	"heddle/wit"
)

// Describe answers from heddle-policy.json and config.schema.json.
func Describe() common.Description {
	return common.Description{Name: policyName, Version: policyVersion, ConfigSchema: policySchema}
}

// call reads the config into the author's type, and turns an error into the bindings' form.
func call[Config, Answer any](text string, run func(Config) (Answer, error)) wit.Result[Answer] {
	defer coverage.Report()
	var config Config
	if err := readConfig(text, &config); err != nil {
		// The host prefers a refusal to its schema's verdict, which has the better words. It turns
		// to the schema after a fault, and a config that passes there and fails here is a bug.
		panic(fmt.Sprint("the config does not fit the policy's type: ", err))
	}
	answer, err := run(config)
	if err != nil {
		return wit.Err[Answer](err)
	}
	return wit.Ok(answer)
}

// A key of the config replaces its default whole. Reading one after the other would merge maps.
func readConfig(text string, config any) error {
	var keys map[string]json.RawMessage
	for _, source := range []string{policyDefaults, text} {
		if err := json.Unmarshal([]byte(source), &keys); err != nil {
			return err
		}
	}
	merged, err := json.Marshal(keys)
	if err != nil {
		return err
	}
	return json.Unmarshal(merged, config)
}

func mentions(needs heddle.Needs) common.Mentions {
	return common.Mentions{Partitions: needs.Partitions, Queues: needs.Queues, Resources: needs.Resources}
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func named[Item, T any](items []Item, pair func(Item) (string, T)) map[string]T {
	byName := make(map[string]T, len(items))
	for _, item := range items {
		name, value := pair(item)
		byName[name] = value
	}
	return byName
}

// sorted lists a map by its keys, so that its random order does not reach the answer.
func sorted[T, Item any](byName map[string]T, item func(string, T) Item) []Item {
	return each(slices.Sorted(maps.Keys(byName)), func(name string) Item { return item(name, byName[name]) })
}

func entries(listed []common.Entry) map[string]string {
	return named(listed, func(entry common.Entry) (string, string) { return entry.Key, entry.Value })
}

func clocks(listed []common.Clock) map[string]heddle.Clock {
	return named(listed, func(clock common.Clock) (string, heddle.Clock) {
		return clock.Zone, heddle.Clock{
			Date:    clock.Date,
			Weekday: time.Weekday((clock.Weekday + 1) % 7),
			Hour:    int(clock.Hour),
			Minute:  int(clock.Minute),
			Second:  clock.Second,
		}
	})
}
