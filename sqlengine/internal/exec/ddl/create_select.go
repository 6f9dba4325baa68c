package ddl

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
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/exec/show"
	"github.com/sinter/sinter/sqlengine/internal/exec/write"
	"github.com/sinter/sinter/sqlengine/internal/fixes/dates"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// A selection is the query of a CREATE TABLE ... AS.
type selection struct {
	env   *exec.Env
	query string

	inferred []bool // for each of the query's columns, whether its type was not declared
	rows     uint64 // that fill has written
}

func (s *selection) parse() (ast.Statement, error) {
	stmt, err := show.Parse(s.env, s.query)
	if err != nil {
		return nil, err
	}
	if !query.IsPlainSelect(stmt) {
		return nil, exec.Unsupported("CREATE TABLE ... AS takes a SELECT without INTO")
	}
	return stmt, nil
}

// addColumns returns all the columns of the new table. As in MySQL, the declared columns that the
// query lacks come first. The query's columns follow, each as it is declared, if it is.
func (s *selection) addColumns(declared []iceberg.NestedField) ([]iceberg.NestedField, error) {
	stmt, err := s.parse()
	if err != nil {
		return nil, err
	}
	if err := query.Resolve(s.env, stmt); err != nil {
		return nil, err
	}
	ctx := s.env.Ctx
	node, _, err := s.env.NewBinder(ctx).BindOnly(stmt, ctx.Query(), nil)
	if err != nil {
		return nil, err
	}
	origins := tables.Origins(ctx, node)

	var selected []iceberg.NestedField
	for i, column := range node.Schema(ctx) {
		sameName := func(f iceberg.NestedField) bool { return strings.EqualFold(f.Name, column.Name) }
		if column.Name == "" || slices.ContainsFunc(selected, sameName) {
			return nil, fault.Errorf(fault.ErrInvalid,
				"the name %q of column %d is empty or taken; give it another with AS", column.Name, i+1)
		}

		j := slices.IndexFunc(declared, sameName)
		s.inferred = append(s.inferred, j < 0)
		if j >= 0 {
			selected = append(selected, declared[j])
			declared = slices.Delete(declared, j, j+1)
			continue
		}
		f, err := inferField(column, origins[i])
		if err != nil {
			return nil, err
		}
		selected = append(selected, f)
	}
	return withFreshIDs(slices.Concat(declared, selected))
}

// inferField returns the field for a column of a query. origin is the field that it copies, if any.
func inferField(column *sql.Column, origin iceberg.NestedField) (iceberg.NestedField, error) {
	f := iceberg.NestedField{Name: column.Name, Type: origin.Type, Doc: origin.Doc}
	if f.Type == nil {
		f.Type = storedType(column.Type)
	}
	if f.Type == nil {
		return f, exec.Unsupported(
			"Iceberg has no type for the column %s, which is %s; CAST it, or declare it before AS",
			column.Name, column.Type)
	}
	return f, nil
}

// withFreshIDs numbers the fields anew. It takes them one by one, because two columns may be copies
// of one, and so have the same ids inside.
func withFreshIDs(fields []iceberg.NestedField) ([]iceberg.NestedField, error) {
	lastID := 0
	nextID := func() int {
		lastID++
		return lastID
	}
	for i, f := range fields {
		fresh, err := iceberg.AssignFreshSchemaIDs(iceberg.NewSchema(0, f), nextID)
		if err != nil {
			return nil, err
		}
		fields[i] = fresh.Field(0)
	}
	return fields, nil
}

// storedType returns the Iceberg type that holds the values of a SQL type, or nil if there is none.
func storedType(t sql.Type) iceberg.Type {
	const (
		maxPrecision = 38 // of an Iceberg decimal
		maxScale     = 18
		uint64Digits = 20
	)
	kind := t.Type()
	switch {
	case t == types.Boolean:
		return iceberg.BooleanType{}
	case kind == sqltypes.Uint64:
		return iceberg.DecimalTypeOf(uint64Digits, 0)
	case kind == sqltypes.Int64, kind == sqltypes.Uint32:
		return iceberg.Int64Type{}
	case sqltypes.IsIntegral(kind):
		return iceberg.Int32Type{}
	case kind == sqltypes.Float32:
		return iceberg.Float32Type{}
	case kind == sqltypes.Float64:
		return iceberg.Float64Type{}
	case kind == sqltypes.Decimal:
		// go-mysql-server understates the precision of a product, and gives 30 for a scale that it does not know.
		scale := int(t.(sql.DecimalType).Scale())
		return iceberg.DecimalTypeOf(maxPrecision, min(scale, maxScale))
	case kind == sqltypes.Date:
		return iceberg.DateType{}
	case kind == sqltypes.Time:
		return iceberg.TimeType{}
	case kind == sqltypes.Datetime:
		return iceberg.TimestampType{}
	case kind == sqltypes.Timestamp:
		return iceberg.TimestampTzType{}
	case sqltypes.IsText(kind), kind == sqltypes.TypeJSON:
		return iceberg.StringType{}
	case sqltypes.IsBinary(kind):
		return iceberg.BinaryType{}
	}
	return nil
}

// fill runs the query, and inserts its rows into the last of the new table's fields.
func (s *selection) fill(batch *storage.Batch, fields []iceberg.NestedField) error {
	stmt, err := s.parse() // Binding has changed the tree that addColumns used.
	if err != nil {
		return err
	}
	s.env.Ctx = dates.ForWriting(s.env.Ctx)
	in := &write.Inserter{Env: s.env, Batch: batch, Fields: fields}
	for i := len(fields) - len(s.inferred); i < len(fields); i++ {
		in.Columns = append(in.Columns, i)
	}

	add := func(row sql.Row) error {
		for i, v := range row {
			if f := fields[in.Columns[i]]; s.inferred[i] && wouldRound(f.Type, v) {
				return fault.Errorf(value.ErrOutOfRange,
					"column %s: %s does not fit its type, %s; CAST it, or declare it before AS",
					f.Name, value.Describe(v), f.Type)
			}
		}
		return in.Add(row)
	}
	err = query.Each(s.env, stmt, query.Visitor{Schema: in.CheckSchema, Row: add})
	s.rows = in.Count()
	return err
}

// wouldRound reports whether v is a decimal with more digits after the point than a type can hold.
// That happens when go-mysql-server has promised too small a scale.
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
