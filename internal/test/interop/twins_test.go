//go:build interop

package interop

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A twinCase is one statement, which Spark and Sinter each run from the same
// start. They must have the same effect, but for the declared differences.
//
// Besides $t, its SQL may use $dir for the table's folder, $metadata for its
// metadata file, and $s1 and $time1 for the id and time of its oldest snapshot.
type twinCase struct {
	name    string
	setup   []string     // what Spark does to the fixture first
	prepare func(*table) // the same, where SQL will not do
	sql     string

	refused string   // a pattern for Sinter's error, if it must fail
	idle    bool     // Sinter must leave the table as it is; otherwise it must change it
	probe   string   // a query whose rows, in order, are one more facet
	dropped bool     // the table leaves the catalog just before the statement
	undo    []string // what Spark runs after each turn, to undo what is outside the table
	differs []difference
}

// A difference is a deliberate one. It has a row in the compatibility page, which begins with the heading.
type difference struct {
	heading string
	facets  facets
}

func differ(heading string, f facets) []difference { return []difference{{heading, f}} }

func onlySparkAccepts(heading string) []difference {
	return differ(heading, facets{"outcome": {"done", "refused"}})
}

// facets says what Spark does and what Sinter does, with values joined by commas.
type facets map[string][2]string

// twins runs cases on a fixture, which each finds as it was built.
func twins(t *testing.T, fixture *table, cases []twinCase) {
	start := fixture.state()
	restore := fixture.checkpoint()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			defer restore()
			tb := &table{t: t, name: fixture.name, version: fixture.version}
			before := start
			if c.setup != nil || c.prepare != nil {
				before = c.setUp(tb, start)
			}
			c.run(tb, before)
		})
	}
}

func (c twinCase) setUp(tb *table, start *state) *state {
	tb.spark(each(c.setup, func(sql string) string { return start.expand(tb, sql) })...)
	if c.prepare != nil {
		c.prepare(tb)
	}
	return tb.state()
}

func (s *state) expand(tb *table, sql string) string {
	pairs := []string{"$dir", tb.dir(), "$metadata", s.location}
	for i, snapshot := range slices.Backward(s.Snapshots) { // $s10 goes before $s1.
		at := time.UnixMilli(snapshot.Millis).UTC().Format("TIMESTAMP '2006-01-02 15:04:05.000'")
		pairs = append(pairs, fmt.Sprint("$s", i+1), fmt.Sprint(snapshot.ID), fmt.Sprint("$time", i+1), at)
	}
	return tb.expand(strings.NewReplacer(pairs...).Replace(sql))
}

func (c twinCase) run(tb *table, before *state) {
	t := tb.t
	sql := before.expand(tb, c.sql)
	restore := tb.checkpoint()
	begin := func() turn {
		if c.dropped {
			tb.spark("DROP TABLE $t")
		}
		return turn{table: tb, before: before}
	}

	theirs := begin()
	theirs.result, theirs.err = spark.Query(t.Context(), sql)
	want := c.observe(&theirs)
	restore()

	sql = withoutTrash(sql)
	ours := begin()
	untouched := tb.footprint()
	plan, planErr := sinter.Query(t.Context(), "EXPLAIN "+sql)
	require.Equal(t, untouched, tb.footprint(), "EXPLAIN changed the table")
	answer, err := sinter.Query(t.Context(), sql)
	ours.result = answer.Result
	ours.err = err
	got := c.observe(&ours)

	if c.refused != "" {
		require.Error(t, err, "Spark's error was: %v", theirs.err)
		_, said, _ := strings.Cut(err.Error(), ": ERROR ")
		assert.Regexp(t, c.refused, said)
		assert.Equal(t, untouched, ours.after.footprint, "a refused statement changed the table")
	} else {
		require.NoError(t, err, "Spark's error was: %v", theirs.err)
		assert.Equal(t, c.idle, ours.after == before && !c.dropped, "whether the table stayed as it was: %s", answer.Message)
	}
	if !c.compare(t, want, got) {
		t.Logf("%s\nSpark: %v %v\nSinter: %v %v", sql, theirs.result, theirs.err, answer, err)
	}
	if err == nil && strings.HasPrefix(sql, "CALL") { // A definition has no plan.
		require.NoError(t, planErr)
		ours.keptTo(plan.Result)
	}
}

// withoutTrash has an orphan removal delete at once, as Spark's does.
func withoutTrash(sql string) string {
	if !strings.Contains(sql, "remove_orphan_files(") {
		return sql
	}
	return strings.TrimSuffix(sql, ")") + ", trash_days => 0)"
}

// observe reads the table after a turn, unless nothing happened to it.
func (c twinCase) observe(r *turn) effect {
	now := r.footprint()
	r.after = r.before
	if now.location != r.before.location || !maps.Equal(now.disk, r.before.disk) {
		r.after = r.state()
	}
	e := r.effect()
	if c.probe != "" && r.err == nil {
		e["probe"] = each(r.spark(c.probe).Rows, func(row []string) string { return strings.Join(row, " ") })
	}
	r.spark(c.undo...)
	return e
}

// compare reports whether the effects are the same, but for the declared differences.
func (c twinCase) compare(t *testing.T, theirs, ours effect) bool {
	declared := facets{}
	for _, d := range c.differs {
		requireDocumented(t, d.heading)
		maps.Copy(declared, d.facets)
	}
	all := maps.Clone(theirs)
	maps.Copy(all, ours)
	// If just one engine refused, there is nothing to hold the other's effect
	// against, except what the case says of it.
	oneRefused := !slices.Equal(theirs["outcome"], ours["outcome"])
	found := facets{}
	for facet := range all {
		_, named := declared[facet]
		if !slices.Equal(theirs[facet], ours[facet]) && (!oneRefused || named || facet == "outcome") {
			found[facet] = [2]string{strings.Join(theirs[facet], ", "), strings.Join(ours[facet], ", ")}
		}
	}
	if !maps.Equal(declared, found) {
		t.Errorf("the differences, as {Spark, Sinter}, are\n%s\nbut the case declares\n%s", found, declared)
	}
	return !t.Failed()
}

func (f facets) String() string {
	return strings.Join(each(keys(f), func(name string) string {
		return fmt.Sprintf("\t%q: {%.600q, %.600q},", name, f[name][0], f[name][1])
	}), "\n")
}

func requireDocumented(t *testing.T, heading string) {
	const page = "../../../docs/reference/spark-compatibility.md"
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.True(t, regexp.MustCompile(`(?m)^\| `+regexp.QuoteMeta(heading)+` \|`).Match(text), "%s has no row for %q", page, heading)
}

// call is the text of a procedure's call on the table, with any further arguments.
func call(procedure string, args ...string) string {
	return "CALL system." + procedure + "(" + strings.Join(append([]string{"table => '$t'"}, args...), ", ") + ")"
}

// options is the options argument of a call. They are written key=value.
func options(pairs ...string) string {
	return "options => map" + strings.ReplaceAll(propertyList(pairs), "'='", "', '")
}

// set is the statement that sets table properties. They are written key=value.
func set(properties ...string) string {
	return "ALTER TABLE $t SET TBLPROPERTIES " + propertyList(properties)
}
