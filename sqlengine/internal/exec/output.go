package exec

import (
	"cmp"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/sinter/sinter/sqlengine/internal/value"
)

// An OKPacket is the MySQL protocol's answer to a statement that has no rows.
type OKPacket struct {
	Affected uint64 // the rows that were written, or the files that a compaction replaced
	Job      int64  // the id of the job that was queued, which a client reads as the last insert id
	Info     string
}

// Output takes the result of a statement that has one: first its columns, and then each row.
type Output interface {
	Fields([]*querypb.Field) error
	Row([]sqltypes.Value) error
}

// HasResult reports whether the statement has begun to send a result.
func (e *Env) HasResult() bool { return e.hasResult }

// SendSchema begins a result.
func (e *Env) SendSchema(schema sql.Schema) error {
	e.hasResult = true
	return e.Out.Fields(Fields(e.Ctx, schema))
}

// SendRow sends one row of the result that SendSchema has begun.
func (e *Env) SendRow(schema sql.Schema, row sql.Row) error {
	values := make([]sqltypes.Value, len(schema))
	size := 0
	for i, column := range schema {
		if row[i] == nil {
			continue
		}
		var err error
		if values[i], err = value.Wire(e.Ctx, column.Type, row[i]); err != nil {
			return err
		}
		size += values[i].Len()
	}

	// A client that stalls keeps the row in memory, as it came and as it is sent. Only large ones are worth counting.
	const large = 256 << 10
	if err := e.sending.Set(e.Ctx, 2*int64(size/large*large)); err != nil {
		return err
	}
	return e.Out.Row(values)
}

// SendRows sends a whole result.
func (e *Env) SendRows(schema sql.Schema, rows [][]any) error {
	if err := e.SendSchema(schema); err != nil {
		return err
	}
	for _, row := range rows {
		if err := e.SendRow(schema, row); err != nil {
			return err
		}
	}
	return nil
}

// Fields describes the columns of a result as the MySQL protocol does.
func Fields(ctx *sql.Context, schema sql.Schema) []*querypb.Field {
	var fields []*querypb.Field
	for _, column := range schema {
		fields = append(fields, field(ctx, column))
	}
	return fields
}

// notFixedDecimals is the number of decimals that keeps clients from rounding a floating-point number.
const notFixedDecimals = 31

func field(ctx *sql.Context, c *sql.Column) *querypb.Field {
	f := &querypb.Field{
		Name:         c.Name,
		OrgName:      c.Name,
		Table:        c.Source,
		OrgTable:     c.Source,
		Database:     c.DatabaseSource,
		Type:         c.Type.Type(),
		ColumnLength: c.Type.MaxTextResponseByteLength(ctx),
		Charset:      uint32(sql.Collation_binary),
	}
	if hasCharset(f.Type) {
		f.Charset = uint32(cmp.Or(ctx.GetCharacterSetResults(), sql.CharacterSet_utf8mb4))
	}
	if !c.Nullable {
		f.Flags |= uint32(querypb.MySqlFlag_NOT_NULL_FLAG)
	}
	if types.IsUnsigned(c.Type) {
		f.Flags |= uint32(querypb.MySqlFlag_UNSIGNED_FLAG)
	}

	switch t := c.Type.(type) {
	case sql.DecimalType:
		f.Decimals = uint32(t.Scale())
		if c.Source == "" {
			// go-mysql-server underrates the digits of an expression, and drivers size buffers by them.
			f.ColumnLength += types.DecimalTypeMaxPrecision - uint32(t.Precision())
		}
	case interface{ Precision() int }: // a DATETIME, or a TIME that says how many digits it has
		f.Decimals = uint32(t.Precision())
	case types.TimeType:
		f.Decimals = types.MaxDatetimePrecision
	case sql.NumberType:
		if t.IsFloat() {
			f.Decimals = notFixedDecimals
		}
		if t.DisplayWidth() == 1 {
			f.ColumnLength = 1 // Drivers know a boolean by this length.
		}
	}
	return f
}

func hasCharset(t querypb.Type) bool {
	return sqltypes.IsText(t) || t == sqltypes.TypeJSON || t == sqltypes.Enum || t == sqltypes.Set
}
