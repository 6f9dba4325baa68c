package session

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// A selection is the query of a CREATE TABLE ... AS.
type selection struct {
	*execution
	query   string
	derived []bool // whether each of its columns got its type from the query
}

// selection returns the new table's columns too. As in MySQL, they are the declared
// ones that the query lacks, and then the query's, each as declared if it is.
func (x *execution) selection(query string, declared []iceberg.NestedField) (*selection, []iceberg.NestedField, error) {
	s := &selection{execution: x, query: query}
	stmt, err := s.parseQuery()
	if err != nil {
		return nil, nil, err
	}
	node, _, err := x.newBinder(x.ctx).BindOnly(stmt, x.ctx.Query(), nil)
	if err != nil {
		return nil, nil, err
	}
	var selected []iceberg.NestedField
	origins := tables.Origins(x.ctx, node)
	for i, column := range node.Schema(x.ctx) {
		named := func(f iceberg.NestedField) bool { return strings.EqualFold(f.Name, column.Name) }
		if column.Name == "" || slices.ContainsFunc(selected, named) {
			return nil, nil, fault.Errorf(fault.ErrInvalid, "the name %q of column %d is empty or taken; give it another with AS", column.Name, i+1)
		}
		f := iceberg.NestedField{Name: column.Name, Type: origins[i].Type, Doc: origins[i].Doc}
		j := slices.IndexFunc(declared, named)
		if j >= 0 {
			f = declared[j]
			declared = slices.Delete(declared, j, j+1)
		} else if f.Type == nil {
			f.Type = storedType(column.Type)
		}
		if f.Type == nil {
			return nil, nil, unsupported("Iceberg has no type for the column %s, which is %s; CAST it, or declare it before AS", column.Name, column.Type)
		}
		selected = append(selected, f)
		s.derived = append(s.derived, j < 0)
	}
	fields := slices.Concat(declared, selected)
	lastID := 0
	for i, f := range fields { // Two columns may come from one, and so have the same ids inside.
		fresh, err := iceberg.AssignFreshSchemaIDs(iceberg.NewSchema(0, f), func() int { lastID++; return lastID })
		if err != nil {
			return nil, nil, err
		}
		fields[i] = fresh.Field(0)
	}
	return s, fields, nil
}

func (s *selection) parseQuery() (ast.Statement, error) {
	stmt, err := s.parse(s.query)
	if err != nil {
		return nil, err
	}
	if query, ok := stmt.(ast.SelectStatement); !ok || query.GetInto() != nil {
		return nil, unsupported("CREATE TABLE ... AS takes a SELECT without INTO")
	}
	return stmt, nil
}

// storedType returns the Iceberg type that holds the values of a SQL type, or nil.
func storedType(t sql.Type) iceberg.Type {
	const maxPrecision, wideScale, unsignedDigits = 38, 18, 20
	switch wire := t.Type(); {
	case t == types.Boolean:
		return iceberg.BooleanType{}
	case wire == sqltypes.Uint64:
		return iceberg.DecimalTypeOf(unsignedDigits, 0)
	case wire == sqltypes.Int64, wire == sqltypes.Uint32:
		return iceberg.Int64Type{}
	case sqltypes.IsIntegral(wire):
		return iceberg.Int32Type{}
	case wire == sqltypes.Float32:
		return iceberg.Float32Type{}
	case wire == sqltypes.Float64:
		return iceberg.Float64Type{}
	case wire == sqltypes.Decimal:
		// The engine understates the precision of a product, and gives 30 for a scale that it does not know.
		return iceberg.DecimalTypeOf(maxPrecision, min(int(t.(sql.DecimalType).Scale()), wideScale))
	case wire == sqltypes.Date:
		return iceberg.DateType{}
	case wire == sqltypes.Time:
		return iceberg.TimeType{}
	case wire == sqltypes.Datetime:
		return iceberg.TimestampType{}
	case wire == sqltypes.Timestamp:
		return iceberg.TimestampTzType{}
	case sqltypes.IsText(wire), wire == sqltypes.TypeJSON:
		return iceberg.StringType{}
	case sqltypes.IsBinary(wire):
		return iceberg.BinaryType{}
	}
	return nil
}

func (s *selection) fill(batch *storage.Batch, fields []iceberg.NestedField) (rows uint64, _ error) {
	stmt, err := s.parseQuery() // Binding has changed the first one.
	if err != nil {
		return 0, err
	}
	in := &inserter{execution: s.execution, fields: fields, batch: batch}
	for i := len(fields) - len(s.derived); i < len(fields); i++ {
		in.columns = append(in.columns, i)
	}
	err = s.streamAll(stmt, func(schema sql.Schema) error { return in.checkWidth(len(schema)) }, func(row sql.Row) error {
		for i, v := range row {
			if f := fields[in.columns[i]]; s.derived[i] && wouldRound(f.Type, v) {
				return fault.Errorf(value.ErrOutOfRange, "column %s: %s does not fit its type, %s; CAST it, or declare it before AS", f.Name, value.Describe(v), f.Type)
			}
		}
		return in.add(row)
	})
	return in.count, err
}

// wouldRound reports whether a decimal has more digits than the engine's type for it promised.
func wouldRound(t iceberg.Type, v any) bool {
	d, ok := v.(*apd.Decimal)
	if !ok {
		return false
	}
	scale := 0
	switch t := t.(type) {
	case iceberg.DecimalType:
		scale = t.Scale()
	case iceberg.Int32Type, iceberg.Int64Type:
	default:
		return false
	}
	reduced, _ := new(apd.Decimal).Reduce(d)
	return int(-reduced.Exponent) > scale
}
