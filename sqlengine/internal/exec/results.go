package exec

import (
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

var sqlTypes = map[procedures.Type]sql.Type{
	procedures.String:      types.LongText,
	procedures.Bool:        types.Boolean,
	procedures.Int:         types.Int32,
	procedures.Long:        types.Int64,
	procedures.Timestamp:   types.DatetimeMaxPrecision,
	procedures.StringMap:   types.JSON,
	procedures.StringArray: types.JSON,
	procedures.LongArray:   types.JSON,
}

// SQLType returns the SQL type of a procedure's parameter or column.
func SQLType(t procedures.Type) sql.Type { return sqlTypes[t] }

// ResultSchema converts the columns that a procedure or the service declares to SQL columns.
func ResultSchema(columns []procedures.Column) sql.Schema {
	schema := make(sql.Schema, len(columns))
	for i, c := range columns {
		schema[i] = &sql.Column{Name: c.Name, Type: SQLType(c.Type), Nullable: c.Nullable}
	}
	return schema
}

// ResultRow converts a row from a procedure or the service to SQL values, with its times in a zone.
func ResultRow(values []any, zone *time.Location) sql.Row {
	row := slices.Clone(values)
	for i, v := range row {
		switch v := v.(type) {
		case bool:
			row[i] = value.ToSQL(iceberg.PrimitiveTypes.Bool, v, zone)
		case time.Time:
			row[i] = value.Wall(v, zone)
		case map[string]string, []string, []int64:
			row[i] = types.JSONDocument{Val: v}
		}
	}
	return row
}

// SendResult sends the rows from a procedure or the service.
func (e *Env) SendResult(columns []procedures.Column, result procedures.Result) error {
	schema := ResultSchema(columns)
	if err := e.SendSchema(schema); err != nil {
		return err
	}
	return result.EachRow(e.Ctx, func(row []any) error { return e.SendRow(schema, ResultRow(row, e.Zone)) })
}
