package value

import (
	"bytes"
	"math"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
)

// Wire spells a value other than NULL for a client. By itself the engine would send
// an infinite FLOAT as the largest finite one, drop the sign of -0, and leave out a
// year's leading zeros, so that the year 24 is read as 2024.
func Wire(ctx *sql.Context, t sql.Type, v any) (sqltypes.Value, error) {
	switch v := v.(type) {
	case *apd.Decimal:
		if v.IsZero() && v.Negative { // Only floating-point numbers have two zeros.
			return Wire(ctx, t, new(apd.Decimal).Abs(v))
		}
	case float32, float64:
		f, _ := toFloat64(v)
		if types.IsFloat(t) && (math.IsInf(f, 0) || isNegativeZero(f)) {
			return sqltypes.MakeTrusted(t.Type(), []byte(Text(f))), nil
		}
	}

	out, err := t.SQL(ctx, nil, v)
	if err != nil {
		return out, err
	}
	if _, isTime := t.(sql.DatetimeType); isTime {
		const yearDigits = len("2006")
		digits := bytes.IndexByte(out.Raw(), '-')
		if 0 < digits && digits < yearDigits {
			zeros := bytes.Repeat([]byte("0"), yearDigits-digits)
			out = sqltypes.MakeTrusted(out.Type(), append(zeros, out.Raw()...))
		}
	}
	return out, nil
}
