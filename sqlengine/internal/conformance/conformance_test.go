package conformance

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dolthub/go-mysql-server/enginetest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEngineSuites(t *testing.T) {
	suites := map[string]func(*testing.T, enginetest.Harness){
		"queries": enginetest.TestQueries, "joins": enginetest.TestJoinQueries,
		"insert": enginetest.TestInsertInto, "insert errors": enginetest.TestInsertIntoErrors,
		"update": enginetest.TestUpdate, "update errors": enginetest.TestUpdateErrors,
		"delete": enginetest.TestDelete, "delete errors": enginetest.TestDeleteErrors,
	}
	excluded := readExclusions(t)
	ran := 0
	for _, name := range slices.Sorted(maps.Keys(suites)) {
		t.Run(name, func(t *testing.T) {
			ran++
			suites[name](t, newHarness(t, excluded))
		})
	}
	for _, e := range excluded {
		assert.True(t, e.used || ran < len(suites), "no test matches the exclusion %q", e.prefix)
	}
}

// An exclusion is a statement or the name of a script, with
// single spaces. One that ends in "…" is the start of one.
type exclusion struct {
	prefix string
	whole  bool
	used   bool
}

func normalize(text string) string {
	return strings.TrimRight(strings.Join(strings.Fields(text), " "), "; ")
}

func readExclusions(t *testing.T) (all []*exclusion) {
	text, err := os.ReadFile("testdata/excluded")
	require.NoError(t, err)
	for section := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		require.True(t, strings.HasPrefix(section, "# "), "no reason is given for:\n%s", section)
		for line := range strings.SplitSeq(section, "\n") {
			if !strings.HasPrefix(line, "# ") {
				prefix, cut := strings.CutSuffix(line, "…")
				all = append(all, &exclusion{prefix: prefix, whole: !cut})
			}
		}
	}
	return all
}

func (h *harness) SkipQueryTest(query string) (skip bool) {
	query = normalize(query)
	for _, e := range h.excluded {
		if query == e.prefix || !e.whole && strings.HasPrefix(query, e.prefix) {
			e.used = true
			skip = true
		}
	}
	return skip
}
