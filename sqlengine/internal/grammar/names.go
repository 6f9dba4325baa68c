package grammar

import (
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

// A clause tracks where the names of tables may stand within one pair of parentheses.
type clause struct {
	query  bool // FROM starts a list of tables here, unlike in EXTRACT(x FROM y)
	tables bool // a comma starts another table
}

// startsTable notes a token, and reports whether a table's name may follow it.
func (c *clause) startsTable(t token) bool {
	switch {
	case t.Is("SELECT", "DELETE", "SHOW"):
		*c = clause{query: true}
	case t.Is("FROM") && c.query, t.Is("UPDATE"):
		c.tables = true
		return true
	case t.Is("WHERE", "SET", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT"):
		c.tables = false
	}
	return t.Is("JOIN", "STRAIGHT_JOIN", "INTO") || t.Is(",") && c.tables
}

// shortenNames rewrites what MySQL lacks: table names of three and four parts,
// and the time travel clause after a name.
func shortenNames(tokens []token, catalog string) ([]token, error) {
	out := make([]token, 0, len(tokens))
	clauses := []clause{{}}
	tables := 0
	expected := false // whether a table's name may come next
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		if expected {
			tables++
			if tables > maxSources {
				return nil, tooComplex(maxSources, "tables")
			}
			written := tokens[i-1].Is("INTO") || i > 1 && tokens[i-2].Is("DELETE")
			source, n, err := tableSource(tokens[i:], catalog, written)
			if err != nil {
				return nil, err
			}
			if n > 0 {
				out = append(out, source...)
				i += n - 1
				expected = false
				continue
			}
		}

		out = append(out, t)
		switch {
		case t.Is("("):
			clauses = append(clauses, clause{tables: expected})
		case t.Is(")") && len(clauses) > 1:
			clauses = clauses[:len(clauses)-1]
			expected = false
		default:
			describes := i == 0 && t.Is("DESCRIBE", "DESC")
			expected = clauses[len(clauses)-1].startsTable(t) || describes
		}
	}
	return out, nil
}

// tableSource rewrites the table's name and the time travel clause that tokens start with. It returns
// how many tokens the result replaces, which is 0 if there is nothing to rewrite. If written is set,
// the statement writes to the table.
func tableSource(tokens []token, catalog string, written bool) (source []token, n int, err error) {
	parts := dottedName(tokens)
	if len(parts) == 0 {
		return nil, 0, nil
	}
	nameLength := 2*len(parts) - 1 // the parts and the dots between them

	travel, travelLength, err := travelClause(tokens[nameLength:])
	if err != nil {
		return nil, 0, err
	}
	if written && travelLength > 0 {
		return nil, 0, fault.Errorf(fault.ErrUnsupported,
			"AS OF is only for reading; to write to a branch, name it as db.t.branch_name")
	}

	if len(parts) <= 2 {
		if travelLength == 0 {
			return nil, 0, nil
		}
		return slices.Concat(tokens[:nameLength], travel), nameLength + travelLength, nil
	}
	name, err := shorten(parts, catalog)
	if err != nil {
		return nil, 0, err
	}
	return append(nameTokens(name, tokens[0].Pos), travel...), nameLength + travelLength, nil
}

// dottedName returns the parts of the name that tokens start with.
func dottedName(tokens []token) []string {
	var parts []string
	for i := 0; i < len(tokens) && tokens[i].IsName(); i += 2 {
		parts = append(parts, tokens[i].Value())
		if i+1 == len(tokens) || !tokens[i+1].Is(".") {
			break
		}
	}
	return parts
}

// metadataTables tell db.t.files from catalog.db.t where db and catalog share a name.
// The metadata table "entries" is left out, as the likelier name of a table.
var metadataTables = []string{
	"snapshots", "history", "refs", "manifests", "files", "partitions", "metadata_log_entries",
	"data_files", "delete_files", "position_deletes",
	"all_manifests", "all_entries", "all_files", "all_data_files", "all_delete_files",
}

// shorten turns a name of three or four parts into one of two. It drops the catalog, and joins a
// metadata table, branch or tag to its table with a dollar sign: db.t.files becomes db.`t$files`.
func shorten(parts []string, catalog string) (TableName, error) {
	last := parts[len(parts)-1]
	lower := strings.ToLower(last)
	isRef := strings.HasPrefix(lower, "branch_") || strings.HasPrefix(lower, "tag_")
	if !isRef { // Only the names of branches and tags are case-sensitive.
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
		{Kind: sqltext.QuotedName, Pos: pos, Text: sqltext.QuoteName(name.Database), Spaced: true},
		{Kind: sqltext.Symbol, Pos: pos, Text: "."},
		{Kind: sqltext.QuotedName, Pos: pos, Text: sqltext.QuoteName(name.Table)},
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
		"the name %s has too many parts; quote a nested namespace as one name, as in `a.b`.t",
		strings.Join(parts, "."))
}
