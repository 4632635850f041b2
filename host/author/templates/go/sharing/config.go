package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

type config struct {
	keepPercent  uint64
	graceSeconds uint64
}

// Heddle shows an error at the key that it quotes in backticks.
func parseConfig(text string) (config, error) {
	c := config{keepPercent: 25, graceSeconds: 30}
	var values map[string]json.RawMessage
	err := json.Unmarshal([]byte(text), &values)
	if err != nil {
		return c, errors.New("the config must be a map")
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch key {
		case "keep-percent":
			c.keepPercent, err = wholeNumber(key, values[key], 100)
		case "grace-seconds":
			c.graceSeconds, err = wholeNumber(key, values[key], 86_400)
		default:
			err = fmt.Errorf("unknown key `%s`", key)
		}
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

func wholeNumber(key string, value json.RawMessage, most uint64) (uint64, error) {
	number, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil || number > most {
		return 0, fmt.Errorf("`%s` must be a whole number from 0 to %d", key, most)
	}
	return number, nil
}
