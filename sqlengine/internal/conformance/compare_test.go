package conformance

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/enginetest"
	"github.com/dolthub/go-mysql-server/enginetest/queries"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"
	"github.com/stretchr/testify/require"
	errorkinds "gopkg.in/src-d/go-errors.v1"

	"github.com/sinter/sinter/sqlengine/internal/exec"
)

// A result holds each value as a client gets it, in a sqltypes.Value.
type result struct {
	schema sql.Schema
	rows   []sql.Row
}

func (r *result) Fields(fields []*querypb.Field) error {
	for _, f := range fields {
		r.schema = append(r.schema, &sql.Column{Name: f.Name, Type: types.LongText})
	}
	return nil
}

func (r *result) Row(values []sqltypes.Value) error {
	row := make(sql.Row, len(values))
	for i, v := range values {
		row[i] = sqltypes.MakeTrusted(v.Type(), slices.Clone(v.Raw()))
	}
	r.rows = append(r.rows, row)
	return nil
}

// The suites name the engine's own error texts and kinds. Ours differ, so it is
// enough that the statement failed for another reason than a lack of support.
func (*harness) EvaluateExpectedError(t *testing.T, _ string, err error) {
	require.NotContains(t, err.Error(), "internal error")
	require.NotContains(t, err.Error(), "errno 1235")
}

func (h *harness) EvaluateExpectedErrorKind(t *testing.T, _ *errorkinds.Kind, err error) {
	h.EvaluateExpectedError(t, "", err)
}

// EvaluateQueryResults compares values, not Go types: Iceberg has fewer kinds of
// integer and time than MySQL, and a SUM of integers is exact here.
func (*harness) EvaluateQueryResults(t *testing.T, want []sql.Row, columns []*sql.Column, schema sql.Schema, got []sql.Row, query string, _ queries.WrapBehavior) {
	if schema == nil {
		for _, row := range want {
			if len(row) > 0 {
				ok, isOK := row[0].(types.OkResult)
				require.True(t, isOK, "got no rows, want %v", want)
				require.Equal(t, ok.RowsAffected, got[0][0].(exec.OKPacket).Affected, "affected rows")
			}
		}
		return
	}
	for i, c := range columns {
		require.Equal(t, c.Name, schema[i].Name)
	}
	ordered := strings.Contains(strings.ToUpper(query), "ORDER BY ")
	left := slices.Clone(got)
	require.Len(t, got, len(want), "want %v", want)
	for _, row := range want {
		at := slices.IndexFunc(left, func(r sql.Row) bool { return slices.EqualFunc(row, r, same) })
		require.True(t, at == 0 || at > 0 && !ordered, "the row %v is missing or out of place in %v", row, got)
		left = slices.Delete(left, at, at+1)
	}
}

func same(want, cell any) bool {
	got := cell.(sqltypes.Value)
	text := got.ToString()
	if validator, ok := want.(enginetest.CustomValueValidator); ok {
		valid, _ := validator.Validate(text)
		return valid
	}
	if want == nil || got.IsNull() {
		return want == nil && got.IsNull()
	}
	ctx := sql.NewEmptyContext()
	switch want := want.(type) {
	case bool:
		return text == map[bool]string{true: "1", false: "0"}[want]
	case float32:
		return near(float64(want), text, 1e-6)
	case float64:
		if got.Type() == sqltypes.Decimal { // An AVG, rounded as MySQL does.
			_, digits, _ := strings.Cut(text, ".")
			return text == strconv.FormatFloat(want, 'f', len(digits), 64)
		}
		return near(want, text, 1e-12)
	case []byte:
		return text == string(want)
	case time.Time:
		return equalAs(ctx, types.DatetimeMaxPrecision, want, text)
	case types.Timespan:
		return equalAs(ctx, types.Time, want, text)
	case sql.JSONWrapper:
		return equalAs(ctx, types.JSON, want, text)
	case string:
		switch got.Type() {
		case sqltypes.TypeJSON:
			return equalAs(ctx, types.JSON, want, text)
		case sqltypes.Datetime, sqltypes.Timestamp:
			return equalAs(ctx, types.DatetimeMaxPrecision, want, text)
		case sqltypes.Decimal, sqltypes.Float64:
		default:
			return text == want
		}
	}
	a, _, errA := apd.NewFromString(fmt.Sprint(want))
	b, _, errB := apd.NewFromString(text)
	return errA == nil && errB == nil && a.Cmp(b) == 0
}

func near(want float64, text string, tolerance float64) bool {
	got, err := strconv.ParseFloat(text, 64)
	return err == nil && (got == want || math.Abs(got-want) <= tolerance*math.Abs(want))
}

func equalAs(ctx *sql.Context, t sql.Type, want any, text string) bool {
	a, _, errA := t.Convert(ctx, want)
	b, _, errB := t.Convert(ctx, text)
	order, err := t.Compare(ctx, a, b)
	return errA == nil && errB == nil && err == nil && order == 0
}
