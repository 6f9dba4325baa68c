//go:build interop

package answers

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestAnswers runs each file of testdata. Its lines, which go on if the next is indented, are these:
//
//	# a comment
//	SET ...           runs on both servers
//	$ = a | b         lists the operands of the expressions that follow
//	FROM t            names their table, or dual
//	EXCEPT ...        leaves out an expression or condition that is known to differ
//	SELECT ...        is a query, whose rows must come in the same order; likewise WITH
//	WHERE ...         is a condition on the table
//	anything else     is an expression
//
// A line stands for one with each operand in place of $, and with each choice in place of {a|b}.
func TestAnswers(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			both, err := connect(t.Context())
			require.NoError(t, err)
			defer both.close()
			require.NoError(t, both.exec(t.Context(), "USE shop"))
			text, err := os.ReadFile(file)
			require.NoError(t, err)

			s := &script{t: t, pair: both, operands: []string{""}, table: "dual"}
			for line := range strings.SplitSeq(continuation.ReplaceAllString(string(text), " "), "\n") {
				s.run(line)
			}
			t.Logf("%d expressions and queries, %d values", s.expressions, s.values)
		})
	}
}

var (
	continuation = regexp.MustCompile(`\n +`)
	choices      = regexp.MustCompile(`\{([^{}]*\|[^{}]*)\}`)
)

// A script is the state of one file.
type script struct {
	pair
	t        *testing.T
	operands []string
	table    string
	excepted []string

	expressions, values int
}

func (s *script) run(line string) {
	word, rest, _ := strings.Cut(line, " ")
	switch {
	case word == "", word == "#":
	case word == "SET":
		require.NoError(s.t, s.exec(s.t.Context(), line))
	case word == "$" && strings.HasPrefix(rest, "= "):
		s.operands = strings.Split(rest[len("= "):], " | ")
	case word == "EXCEPT":
		s.excepted = append(s.excepted, s.expand(rest)...)
	case word == "FROM":
		s.table = rest
	case word == "SELECT", word == "WITH":
		for _, query := range s.cases(line) {
			s.compareQuery(query)
		}
	case word == "WHERE":
		for _, condition := range s.cases(line) {
			s.compareQuery("SELECT id FROM " + s.table + " " + condition + " ORDER BY id")
		}
	default:
		for exprs := range slices.Chunk(s.cases(line), 50) {
			s.compareExpressions(exprs)
		}
	}
}

func (s *script) cases(line string) []string {
	return slices.DeleteFunc(s.expand(line), func(c string) bool { return slices.Contains(s.excepted, c) })
}

func (s *script) expand(line string) []string {
	var lines []string
	if at := choices.FindStringSubmatchIndex(line); at != nil {
		for choice := range strings.SplitSeq(line[at[2]:at[3]], "|") {
			lines = append(lines, s.expand(line[:at[0]]+choice+line[at[1]:])...)
		}
		return lines
	}
	if !strings.Contains(line, "$") {
		return []string{line}
	}
	for _, operand := range s.operands {
		lines = append(lines, strings.ReplaceAll(line, "$", operand))
	}
	return lines
}

// compareExpressions asks for several at once, and for each by itself if that fails.
func (s *script) compareExpressions(exprs []string) {
	query := "SELECT " + strings.Join(exprs, ", ")
	if s.table != "dual" {
		query += " FROM " + s.table + " ORDER BY id"
	}
	want, wantErr := ask(s.t.Context(), s.mysql, query)
	got, gotErr := ask(s.t.Context(), s.sinter, query)
	switch {
	case wantErr == nil && gotErr == nil:
		for i, expr := range exprs {
			s.expressions++
			s.compareColumn(expr, want[i], got[i])
			s.compareBatches(expr, got[i])
		}
	case len(exprs) == 1:
		s.expressions++
		if wantErr == nil || gotErr == nil {
			s.t.Errorf("%s: Sinter's error is %v, and MySQL's %v", exprs[0], gotErr, wantErr)
		}
	default:
		for _, expr := range exprs {
			s.compareExpressions([]string{expr})
		}
	}
}

// compareBatches groups by an expression, which Sinter does on column batches.
func (s *script) compareBatches(expr string, byRow column) {
	if s.table == "dual" {
		return
	}
	want := map[string]int{}
	for _, v := range byRow.values {
		want[v]++
	}
	groups, err := ask(s.t.Context(), s.sinter, "SELECT "+expr+" AS k, COUNT(*) FROM "+s.table+" GROUP BY k")
	if err != nil {
		s.t.Errorf("GROUP BY %s: %v", expr, err)
		return
	}
	for i, v := range groups[0].values {
		if count := groups[1].values[i]; count != fmt.Sprint(want[v]) {
			s.t.Errorf("GROUP BY %s: %s rows have %s, but %d by row", expr, count, v, want[v])
			return
		}
	}
}

func (s *script) compareQuery(query string) {
	want, wantErr := ask(s.t.Context(), s.mysql, query)
	got, gotErr := ask(s.t.Context(), s.sinter, query)
	if err := errors.Join(wantErr, gotErr); err != nil {
		s.t.Errorf("%s: %v", query, err)
		return
	}
	s.expressions++
	require.Len(s.t, got, len(want), query)
	for i := range want {
		if got[i].name != want[i].name {
			s.t.Errorf("%s: a column is named %s, not %s", query, got[i].name, want[i].name)
		}
		s.compareColumn(query+": "+want[i].name, want[i], got[i])
	}
}

func (s *script) compareColumn(what string, want, got column) {
	s.values += len(want.values)
	if len(got.values) != len(want.values) {
		s.t.Errorf("%s: %d rows, not %d", what, len(got.values), len(want.values))
		return
	}
	for i, v := range want.values {
		if !agrees(got.values[i], v) {
			s.t.Errorf("%s: row %d is %s, not %s", what, i, got.values[i], v)
			return
		}
	}
	if got.typ != want.typ {
		s.t.Errorf("%s: the type is %s, not %s", what, got.typ, want.typ)
	}
}

// agrees allows one difference: Sinter has no date 0000-00-00, and gives NULL in its place.
func agrees(got, want string) bool {
	return got == want || got == "NULL" && strings.HasPrefix(want, "0000-00-00")
}
