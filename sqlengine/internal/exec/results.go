package session

import (
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

func compactSchema(n *grammar.Compact) sql.Schema {
	if n.Explain {
		return resultSchema(procedures.Compact().Explain)
	}
	return nil
}

func callSchema(proc *procedures.Procedure, n *grammar.Call) sql.Schema {
	if n.Explain {
		return resultSchema(proc.Explain)
	}
	return resultSchema(proc.Columns)
}

var resultTypes = map[procedures.Type]sql.Type{
	procedures.String:      types.LongText,
	procedures.Bool:        types.Boolean,
	procedures.Int:         types.Int32,
	procedures.Long:        types.Int64,
	procedures.Timestamp:   types.DatetimeMaxPrecision,
	procedures.StringMap:   types.JSON,
	procedures.StringArray: types.JSON,
	procedures.LongArray:   types.JSON,
}

func resultSchema(columns []procedures.Column) sql.Schema {
	schema := make(sql.Schema, len(columns))
	for i, c := range columns {
		schema[i] = &sql.Column{Name: c.Name, Type: resultTypes[c.Type], Nullable: c.Nullable}
	}
	return schema
}

func (x *execution) sendResult(schema sql.Schema, result procedures.Result) error {
	if result.Message != "" {
		x.warn(levelNote, "%s", result.Message)
	}
	if len(schema) == 0 {
		return nil
	}
	return x.sendResultRows(schema, result.Rows)
}

func (x *execution) sendResultRows(schema sql.Schema, rows [][]any) error {
	for i, row := range rows {
		rows[i] = resultRow(row, x.zone)
	}
	return x.sendRows(schema, rows)
}

// resultRow turns the values of a procedure's row into the engine's.
func resultRow(values []any, zone *time.Location) sql.Row {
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
