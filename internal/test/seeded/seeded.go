// Package seeded runs property tests the same way every time.
package seeded

import (
	"flag"
	"os"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// Check is rapid.Check with a fixed seed and number of cases. RAPID_SEED and
// RAPID_CHECKS in the environment override them.
func Check(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	settings := []struct{ env, flag, value string }{
		{"RAPID_SEED", "rapid.seed", "1"},
		{"RAPID_CHECKS", "rapid.checks", strconv.Itoa(cases)},
		{"RAPID_NOFAILFILE", "rapid.nofailfile", "true"},
	}
	for _, s := range settings {
		if os.Getenv(s.env) != "" {
			continue
		}
		if err := flag.Set(s.flag, s.value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}
