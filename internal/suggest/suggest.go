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
	// Comparing takes time in proportion to the length, and no choice is this long.
	const maxLength = 100
	if len(name) > maxLength {
		return ""
	}

	// About a third of the letters may be wrong.
	best := ""
	bestDistance := len(name)/3 + 2
	for _, choice := range choices {
		distance := fuzzy.LevenshteinDistance(strings.ToLower(name), strings.ToLower(choice))
		if distance < bestDistance {
			best = choice
			bestDistance = distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %s?)", best)
}
