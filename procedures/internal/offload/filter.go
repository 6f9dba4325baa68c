package offload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/nested"
)

// A speller writes a table's columns and filters in Spark SQL. Its errors name
// what cannot be written.
type speller struct {
	catalog string
	schema  *iceberg.Schema
	// scanned is the schema of the snapshot, in which Spark looks up a filter's columns again.
	scanned *iceberg.Schema
}

// pathTo returns the names that lead through structs to a field.
func pathTo(fields []iceberg.NestedField, id int) (names []string) {
	path, _ := nested.Path(fields, id)
	for _, f := range path {
		names = append(names, f.Name)
	}
	return names
}

// column returns a column's name for a filter.
func (s speller) column(id int) (string, error) {
	path := pathTo(s.schema.Fields(), id)
	if path == nil || !slices.Equal(path, pathTo(s.scanned.Fields(), id)) {
		return "", errors.New("a column that was added, renamed or dropped after the last snapshot")
	}
	return name(path...), nil
}

// filter spells an unbound expression.
func (s speller) filter(e iceberg.BooleanExpression) (string, error) {
	bound, err := iceberg.BindExpr(s.schema, e, true)
	if err != nil {
		return "", err
	}
	v := &visitor{speller: s}
	sql, err := iceberg.VisitExpr[string](bound, v)
	return sql, cmp.Or(err, v.err)
}

// A visitor spells a bound expression, and keeps its first error.
type visitor struct {
	speller
	err error
}

func (*visitor) VisitTrue() string           { return "true" }
func (*visitor) VisitFalse() string          { return "false" }
func (*visitor) VisitNot(a string) string    { return "NOT (" + a + ")" }
func (*visitor) VisitAnd(a, b string) string { return and(a, b) }
func (*visitor) VisitOr(a, b string) string  { return or(a, b) }

func (v *visitor) VisitUnbound(p iceberg.UnboundPredicate) string {
	v.err = fmt.Errorf("the filter %s", p)
	return ""
}

func (v *visitor) VisitBound(p iceberg.BoundPredicate) string {
	sql, err := v.predicate(p)
	v.err = cmp.Or(v.err, err)
	return sql
}

// comparisons take a column and a value. Sets become one comparison for each
// member, since Iceberg's Java library rules out no file by a large one.
var comparisons = map[iceberg.Operation]string{
	iceberg.OpEQ: "%s = %s", iceberg.OpIn: "%s = %s", iceberg.OpNEQ: "%s <> %s", iceberg.OpNotIn: "%s <> %s",
	iceberg.OpLT: "%s < %s", iceberg.OpLTEQ: "%s <= %s", iceberg.OpGT: "%s > %s", iceberg.OpGTEQ: "%s >= %s",
	iceberg.OpStartsWith: "startswith(%s, %s)", iceberg.OpNotStartsWith: "NOT startswith(%s, %s)",
}

func (s speller) predicate(p iceberg.BoundPredicate) (string, error) {
	field := p.Ref().Field()
	column, err := s.column(field.ID)
	switch p.Op() {
	case iceberg.OpIsNull:
		return column + " IS NULL", err
	case iceberg.OpNotNull:
		return column + " IS NOT NULL", err
	}
	var terms []string
	for _, lit := range operands(p) {
		value, valueErr := literal(field.Type, lit.Any())
		terms = append(terms, fmt.Sprintf(comparisons[p.Op()], column, value))
		err = cmp.Or(err, valueErr)
	}
	if len(terms) == 0 || comparisons[p.Op()] == "" {
		return "", fmt.Errorf("this test of a column of type %s", field.Type)
	}
	slices.Sort(terms)
	if p.Op() == iceberg.OpNotIn {
		return balanced(terms, and), err
	}
	return balanced(terms, or), err
}

func operands(p iceberg.BoundPredicate) []iceberg.Literal {
	switch p := p.(type) {
	case iceberg.BoundLiteralPredicate:
		return []iceberg.Literal{p.Literal()}
	case iceberg.BoundSetPredicate:
		return p.Literals().Members()
	}
	return nil
}
