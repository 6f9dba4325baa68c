package offload

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/nested"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/storage"
)

// A speller writes a table's columns, filters and orders in Spark SQL. Each of its errors
// names what cannot be written, and so completes the sentence of inexpressible.
type speller struct {
	catalog string
	schema  *iceberg.Schema
	// scanned is the schema of the snapshot, in which Spark looks up a filter's columns again.
	scanned *iceberg.Schema
}

func newSpeller(catalog string, t *storage.Table) speller {
	s := speller{catalog: catalog, schema: t.Schema(), scanned: t.Schema()}
	head := t.Metadata().SnapshotByName(t.Branch())
	if head == nil || head.SchemaID == nil {
		return s
	}
	for _, schema := range t.Metadata().Schemas() {
		if schema.ID == *head.SchemaID {
			s.scanned = schema
		}
	}
	return s
}

// pathTo returns the names that lead through structs to a field, or nil if there is no such field.
func pathTo(fields []iceberg.NestedField, id int) []string {
	path, _ := nested.Path(fields, id)
	var names []string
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
	return sqltext.QuoteName(path...), nil
}

// filter spells an unbound expression.
func (s speller) filter(e iceberg.BooleanExpression) (string, error) {
	bound, err := iceberg.BindExpr(s.schema, e, true)
	if err != nil {
		return "", err
	}
	v := &visitor{speller: s}
	sql, err := iceberg.VisitExpr[string](bound, v)
	if err != nil {
		return "", err
	}
	return sql, v.err
}

// A visitor spells a bound expression, and keeps its first error.
type visitor struct {
	speller
	err error
}

func (*visitor) VisitTrue() string { return "true" }

func (*visitor) VisitFalse() string { return "false" }

func (*visitor) VisitNot(a string) string { return "NOT (" + a + ")" }

func (*visitor) VisitAnd(a, b string) string { return and(a, b) }

func (*visitor) VisitOr(a, b string) string { return or(a, b) }

func (v *visitor) VisitUnbound(p iceberg.UnboundPredicate) string {
	v.err = fmt.Errorf("the filter %s", p)
	return ""
}

func (v *visitor) VisitBound(p iceberg.BoundPredicate) string {
	sql, err := v.predicate(p)
	if v.err == nil {
		v.err = err
	}
	return sql
}

// comparisons are formats that take a column and a value. A set becomes one comparison for
// each member, since Iceberg's Java library rules out no file by a large one.
var comparisons = map[iceberg.Operation]string{
	iceberg.OpEQ:            "%s = %s",
	iceberg.OpIn:            "%s = %s",
	iceberg.OpNEQ:           "%s <> %s",
	iceberg.OpNotIn:         "%s <> %s",
	iceberg.OpLT:            "%s < %s",
	iceberg.OpLTEQ:          "%s <= %s",
	iceberg.OpGT:            "%s > %s",
	iceberg.OpGTEQ:          "%s >= %s",
	iceberg.OpStartsWith:    "startswith(%s, %s)",
	iceberg.OpNotStartsWith: "NOT startswith(%s, %s)",
}

// predicate spells one test of a column.
func (s speller) predicate(p iceberg.BoundPredicate) (string, error) {
	field := p.Ref().Field()
	column, columnErr := s.column(field.ID)
	switch p.Op() {
	case iceberg.OpIsNull:
		return column + " IS NULL", columnErr
	case iceberg.OpNotNull:
		return column + " IS NOT NULL", columnErr
	}

	format := comparisons[p.Op()]
	values := operands(p)
	if format == "" || len(values) == 0 {
		return "", fmt.Errorf("this test of a column of type %s", field.Type)
	}
	if columnErr != nil {
		return "", columnErr
	}

	var terms []string
	for _, v := range values {
		value, err := literal(field.Type, v.Any())
		if err != nil {
			return "", err
		}
		terms = append(terms, fmt.Sprintf(format, column, value))
	}
	slices.Sort(terms)
	if p.Op() == iceberg.OpNotIn {
		return balanced(terms, and), nil
	}
	return balanced(terms, or), nil
}

// operands returns the values that a predicate compares its column with.
func operands(p iceberg.BoundPredicate) []iceberg.Literal {
	switch p := p.(type) {
	case iceberg.BoundLiteralPredicate:
		return []iceberg.Literal{p.Literal()}
	case iceberg.BoundSetPredicate:
		return p.Literals().Members()
	}
	return nil
}
