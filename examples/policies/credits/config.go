package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

type config struct {
	resource  string
	allowance float64
}

func parseConfig(text string) (config, error) {
	c := config{resource: "gpu", allowance: 3600}
	var values map[string]any
	if json.Unmarshal([]byte(text), &values) != nil {
		return c, errors.New("the config must be a map")
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		var ok bool
		switch key {
		case "resource":
			if c.resource, ok = values[key].(string); !ok {
				return c, errors.New("`resource` must be the name of a resource")
			}
		case "allowance":
			if c.allowance, ok = values[key].(float64); !ok || c.allowance <= 0 {
				return c, errors.New("`allowance` must be a number above 0, or nobody could start")
			}
		default:
			return c, fmt.Errorf("unknown key `%s`", key)
		}
	}
	return c, nil
}
