// Package setting reads typed values from table properties and procedure
// options. A value that does not parse is an error, never a silent default,
// unless it is one of Iceberg's own properties and Java takes it.
package setting

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
)

// Int returns a whole number that is not below least, or def if the key is absent.
func Int(m map[string]string, key string, def, least int64) (int64, error) {
	text, ok := m[key]
	if !ok {
		return def, nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < least {
		return def, fault.Errorf(fault.ErrInvalid, "%s is %q; it must be a whole number, %d or more", key, text, least)
	}
	return n, nil
}

// Ratio returns a number above 0 and at most 1, or def if the key is absent.
func Ratio(m map[string]string, key string, def float64) (float64, error) {
	text, ok := m[key]
	if !ok {
		return def, nil
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(f) || f <= 0 || f > 1 {
		return def, fault.Errorf(fault.ErrInvalid, "%s is %q; it must be a number between 0 and 1", key, text)
	}
	return f, nil
}

// Bool returns true or false, or def if the key is absent.
func Bool(m map[string]string, key string, def bool) (bool, error) {
	choice, err := Choice(m, key, strconv.FormatBool(def), "true", "false")
	return choice == "true", err
}

// JavaBool reads a table property as Java does: only "true", in any letter case, is true.
func JavaBool(m map[string]string, key string, def bool) bool {
	text, ok := m[key]
	if !ok {
		return def
	}
	return strings.EqualFold(text, "true")
}

// JavaInt reads a table property for which Java takes any whole number. One below least counts as least.
func JavaInt(m map[string]string, key string, def, least int64) (int64, error) {
	if n, err := strconv.ParseInt(m[key], 10, 64); err == nil {
		return max(n, least), nil
	}
	return Int(m, key, def, least)
}

// Choice returns one of choices, matched in any letter case, or def if the key is absent.
func Choice(m map[string]string, key, def string, choices ...string) (string, error) {
	text, ok := m[key]
	if !ok {
		return def, nil
	}
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(text), choice) {
			return choice, nil
		}
	}
	return def, fault.Errorf(fault.ErrInvalid, "%s is %q; it must be one of %s", key, text, strings.Join(choices, ", "))
}

// Millis converts milliseconds to a duration. People write huge numbers for
// "never", so it stops at a century rather than overflow.
func Millis(ms int64) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return time.Duration(min(ms, century.Milliseconds())) * time.Millisecond
}
