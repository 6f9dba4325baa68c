package grammar

import (
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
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
	return t.is("JOIN", "INTO") || t.is(",") && c.tables
}

// shortenNames rewrites table names of three and four parts, which MySQL lacks.
func shortenNames(tokens []token, catalog string) ([]token, error) {
	out := tokens[:0]
	clauses := []clause{{}}
	tables := 0
	for i, expected := 0, false; i < len(tokens); i++ {
		t := tokens[i]
		if expected {
			if tables++; tables > maxSources {
				return nil, tooComplex(maxSources, "tables")
			}
			if parts := dottedName(tokens[i:]); len(parts) > 2 {
				name, err := shorten(parts, catalog)
				if err != nil {
					return nil, err
				}
				out = append(out, nameTokens(name, t.pos)...)
				i += 2*len(parts) - 2
				expected = false
				continue
			}
		}
		out = append(out, t)
		switch {
		case t.is("("):
			clauses = append(clauses, clause{tables: expected})
		case t.is(")") && len(clauses) > 1:
			clauses, expected = clauses[:len(clauses)-1], false
		default:
			expected = clauses[len(clauses)-1].startsTable(t) || i == 0 && t.is("DESCRIBE", "DESC")
		}
	}
	return out, nil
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
var metadataTables = []string{"snapshots", "history", "refs", "manifests", "files", "partitions"}

func shorten(parts []string, catalog string) (TableName, error) {
	last := strings.ToLower(parts[len(parts)-1])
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
		{kind: quotedName, pos: pos, src: QuoteName(name.Database), spaced: true},
		{kind: symbol, pos: pos, src: "."},
		{kind: quotedName, pos: pos, src: QuoteName(name.Table)},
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
