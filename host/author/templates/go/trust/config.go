package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

type config struct {
	firmware []string
	queues   []string
}

// Heddle shows an error at the key that it quotes in backticks.
func parseConfig(text string) (config, error) {
	var c config
	var values map[string]any
	err := json.Unmarshal([]byte(text), &values)
	if err != nil {
		return c, errors.New("the config must be a map")
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch key {
		case "firmware":
			c.firmware, err = stringList(key, values[key])
		case "queues":
			c.queues, err = stringList(key, values[key])
		default:
			err = fmt.Errorf("unknown key `%s`", key)
		}
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

func stringList(key string, value any) ([]string, error) {
	items, ok := value.([]any)
	list := make([]string, len(items))
	for i := 0; ok && i < len(items); i++ {
		list[i], ok = items[i].(string)
	}
	if !ok {
		return nil, fmt.Errorf("`%s` must be a list of strings", key)
	}
	return list, nil
}
