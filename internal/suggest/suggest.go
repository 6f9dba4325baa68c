// Package suggest helps with misspelt names.
package suggest

import (
	"fmt"
	"strings"

	"github.com/lithammer/fuzzysearch/fuzzy"
)

// Nearest returns " (did you mean X?)" for the choice that name is most likely
// a slip for, or "" if none is close.
func Nearest(name string, choices []string) string {
	const longest = 100
	// Up to a third of the letters may be wrong.
	best := ""
	least := len(name)/3 + 2
	for _, choice := range choices {
		if len(name) > longest {
			break
		}
		if d := fuzzy.LevenshteinDistance(strings.ToLower(name), strings.ToLower(choice)); d < least {
			best = choice
			least = d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %s?)", best)
}
