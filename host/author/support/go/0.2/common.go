// What both kinds of policy use. `heddle policy build` rewrites this file.

package heddle

import (
	"strconv"
	"strings"
	"time"
)

// Duration is text such as "1h30m". An empty one stands for the field's default.
type Duration string

// Clock is what the clocks show in one time zone.
type Clock struct {
	// Date is such as "2027-03-26".
	Date         string
	Weekday      time.Weekday
	Hour, Minute int
	Second       float64
}

// A unit is known by its first letters, so "ms" and "mo" must come before "m".
var units = []struct {
	prefix  string
	seconds float64
}{
	{"n", 1e-9}, {"u", 1e-6}, {"µ", 1e-6}, {"ms", 1e-3}, {"mil", 1e-3}, {"mo", 2_630_016},
	{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86_400}, {"w", 604_800}, {"y", 31_557_600},
}

// Seconds returns so many seconds as a duration, to the nearest millisecond.
func Seconds(seconds float64) Duration {
	return Duration(strconv.FormatFloat(seconds, 'f', 3, 64) + "s")
}

// Seconds is the length of a duration that the schema's format has checked.
func (d Duration) Seconds() (total float64) {
	const digits = "0123456789. "
	for rest := string(d); rest != ""; {
		unit := strings.TrimLeft(rest, digits)
		number, _ := strconv.ParseFloat(strings.TrimSpace(rest[:len(rest)-len(unit)]), 64)
		total += number * unitSeconds(unit)
		rest = strings.TrimLeftFunc(unit, func(r rune) bool { return !strings.ContainsRune(digits, r) })
	}
	return total
}

func unitSeconds(text string) float64 {
	for _, unit := range units {
		if strings.HasPrefix(text, unit.prefix) {
			return unit.seconds
		}
	}
	return 0
}
