package grammar

import (
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

// A clause is what is known of the text within one pair of parentheses.
type clause struct {
	query  bool // FROM starts a list of tables here, unlike in EXTRACT(x FROM y)
	tables bool // a comma starts another table
}

// startsTable notes a token, and reports whether a table's name may follow it.
func (c *clause) startsTable(t token) bool {
	switch {
	case t.is("SELECT", "DELETE", "SHOW"):
		*c = clause{query: true}
	case t.is("FROM") && c.query, t.is("UPDATE"):
		c.tables = true
		return true
	case t.is("WHERE", "SET", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT"):
		c.tables = false
	}
	return t.is("JOIN", "STRAIGHT_JOIN", "INTO") || t.is(",") && c.tables
}

// shortenNames rewrites what MySQL lacks: table names of three and four parts,
// and the time travel clause after a name.
func shortenNames(tokens []token, catalog string) ([]token, error) {
	out := make([]token, 0, len(tokens))
	clauses := []clause{{}}
	tables := 0
	for i, expected := 0, false; i < len(tokens); i++ {
		t := tokens[i]
		if expected {
			tables++
			if tables > maxSources {
				return nil, tooComplex(maxSources, "tables")
			}
			source, n, err := tableSource(tokens[i:], catalog, tokens[i-1].is("INTO") || i > 1 && tokens[i-2].is("DELETE"))
			if err != nil {
				return nil, err
			}
			if n > 0 {
				out = append(out, source...)
				i = i + n - 1
				expected = false
				continue
			}
		}
		out = append(out, t)
		switch {
		case t.is("("):
			clauses = append(clauses, clause{tables: expected})
		case t.is(")") && len(clauses) > 1:
			clauses = clauses[:len(clauses)-1]
			expected = false
		default:
			expected = clauses[len(clauses)-1].startsTable(t) || i == 0 && t.is("DESCRIBE", "DESC")
		}
	}
	return out, nil
}

// tableSource rewrites the table's name and the travel clause that tokens start
// with, and returns how many it took: none if there is nothing to rewrite.
func tableSource(tokens []token, catalog string, written bool) (source []token, n int, _ error) {
	parts := dottedName(tokens)
	if len(parts) == 0 {
		return nil, 0, nil
	}
	n = 2*len(parts) - 1
	travel, taken, err := travelClause(tokens[n:])
	switch {
	case err != nil, len(parts) <= 2 && taken == 0:
		return nil, 0, err
	case written && taken > 0:
		return nil, 0, fault.Errorf(fault.ErrUnsupported, "AS OF is only for reading; to write to a branch, name it as db.t.branch_name")
	case len(parts) <= 2:
		return slices.Concat(tokens[:n], travel), n + taken, nil
	}
	name, err := shorten(parts, catalog)
	return append(nameTokens(name, tokens[0].pos), travel...), n + taken, err
}

// dottedName returns the parts of the name that tokens start with.
func dottedName(tokens []token) []string {
	var parts []string
	for i := 0; i < len(tokens) && tokens[i].isName(); i += 2 {
		parts = append(parts, tokens[i].value())
		if i+1 == len(tokens) || !tokens[i+1].is(".") {
			break
		}
	}
	return parts
}

// metadataTables tell db.t.files from catalog.db.t where db and catalog share a name.
// The metadata table "entries" is left out, as the likelier name of a table.
var metadataTables = []string{
	"snapshots", "history", "refs", "manifests", "files", "partitions", "metadata_log_entries", "data_files", "delete_files",
	"position_deletes", "all_manifests", "all_entries", "all_files", "all_data_files", "all_delete_files",
}

func shorten(parts []string, catalog string) (TableName, error) {
	last := parts[len(parts)-1]
	if lower := strings.ToLower(last); !strings.HasPrefix(lower, "branch_") && !strings.HasPrefix(lower, "tag_") {
		last = lower
	}
	switch {
	case len(parts) > 4:
		return TableName{}, tooManyParts(parts)
	case len(parts) == 4:
		return TableName{parts[1], parts[2] + "$" + last}, checkCatalog(parts[0], catalog)
	case strings.EqualFold(parts[0], catalog) && !slices.Contains(metadataTables, last):
		return TableName{parts[1], parts[2]}, nil
	default:
		return TableName{parts[0], parts[1] + "$" + last}, nil
	}
}

func nameTokens(name TableName, pos int) []token {
	return []token{
		{kind: quotedName, pos: pos, src: sqltext.QuoteName(name.Database), spaced: true},
		{kind: symbol, pos: pos, src: "."},
		{kind: quotedName, pos: pos, src: sqltext.QuoteName(name.Table)},
	}
}

func checkCatalog(name, catalog string) error {
	if strings.EqualFold(name, catalog) {
		return nil
	}
	return fault.Errorf(fault.ErrNoNamespace, "unknown catalog %q; this one is named %q", name, catalog)
}

func tooManyParts(parts []string) error {
	return fault.Errorf(fault.ErrInvalid,
		"the name %s has too many parts; quote a nested namespace as one name, as in `a.b`.t", strings.Join(parts, "."))
}
