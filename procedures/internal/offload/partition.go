package offload

import (
	"fmt"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/sqltext"
)

// A condition is a filter in two forms. The expression picks at least the files that the SQL does.
type condition struct {
	sql  string                    // for Spark
	expr iceberg.BooleanExpression // for foreseeing what Spark picks
}

var always = condition{sql: "true", expr: iceberg.AlwaysTrue{}}

func (c condition) and(d condition) condition {
	switch {
	case c.sql == always.sql:
		return d
	case d.sql == always.sql:
		return c
	}
	return condition{sql: and(c.sql, d.sql), expr: iceberg.NewAnd(c.expr, d.expr)}
}

func (c condition) or(d condition) condition {
	return condition{sql: or(c.sql, d.sql), expr: iceberg.NewOr(c.expr, d.expr)}
}

func (s speller) condition(e iceberg.BooleanExpression) (condition, error) {
	sql, err := s.filter(e)
	return condition{sql: sql, expr: e}, err
}

// partition returns a condition that only one partition of a spec meets: the one
// with the given values, which are keyed by partition field id.
func (s speller) partition(spec iceberg.PartitionSpec, values map[int]any) (condition, error) {
	all := always
	for _, f := range spec.Fields() {
		c, err := s.field(f, values[f.FieldID])
		if err != nil {
			return all, err
		}
		all = all.and(c)
	}
	return all, nil
}

// field returns the condition that a partition field has the value v.
func (s speller) field(f iceberg.PartitionField, v any) (condition, error) {
	if f.Transform.Equals(iceberg.VoidTransform{}) {
		return always, nil
	}
	column, err := s.column(f.SourceID())
	if err != nil {
		return always, err
	}
	dotted, _ := s.schema.FindColumnName(f.SourceID())
	typ, _ := s.schema.FindTypeByID(f.SourceID())
	ref := iceberg.Reference(dotted)
	if v == nil {
		return s.condition(iceberg.IsNull(ref))
	}

	// These transforms are functions of Spark's catalog. They have no expression, so any file may match.
	byFunction := func(function string, width int) (condition, error) {
		value, err := literal(f.Transform.ResultType(typ), v)
		sql := fmt.Sprintf("%s.system.%s(%d, %s) = %s", sqltext.QuoteName(s.catalog), function, width, column, value)
		return condition{sql: sql, expr: always.expr}, err
	}
	switch t := f.Transform.(type) {
	case iceberg.BucketTransform:
		return byFunction("bucket", t.NumBuckets)
	case iceberg.TruncateTransform:
		return byFunction("truncate", t.Width)
	case iceberg.IdentityTransform:
		if lit := asLiteral(v); lit != nil {
			return s.condition(iceberg.LiteralPredicate(iceberg.OpEQ, ref, lit))
		}
	case iceberg.TimeTransform:
		// Unlike Spark's days() and its like, a range also rules out files of older specs.
		if from, to := period(t, typ, v); from != nil {
			return s.condition(iceberg.NewAnd(
				iceberg.LiteralPredicate(iceberg.OpGTEQ, ref, from),
				iceberg.LiteralPredicate(iceberg.OpLT, ref, to),
			))
		}
	}
	return always, fmt.Errorf("this value of partition field %s", f.Name)
}

// asLiteral returns a partition value as a literal, or nil if its type cannot be spelled for Spark.
func asLiteral(v any) iceberg.Literal {
	switch v := v.(type) {
	case bool:
		return iceberg.NewLiteral(v)
	case int32:
		return iceberg.NewLiteral(v)
	case int64:
		return iceberg.NewLiteral(v)
	case string:
		return iceberg.NewLiteral(v)
	case []byte:
		return iceberg.NewLiteral(v)
	case iceberg.Decimal:
		return iceberg.NewLiteral(v)
	case iceberg.Date:
		return iceberg.NewLiteral(v)
	case iceberg.Timestamp:
		return iceberg.NewLiteral(v)
	}
	return nil
}

// period returns the bounds of a year, month, day or hour. It has none for one
// before 1970, where Iceberg lets a filter match the next partition too.
func period(t iceberg.TimeTransform, typ iceberg.Type, v any) (from, to iceberg.Literal) {
	var n int
	switch v := v.(type) {
	case int32:
		n = int(v)
	case iceberg.Date:
		n = int(v)
	default:
		return nil, nil
	}
	if n < 0 {
		return nil, nil
	}
	return periodStart(t, typ, n), periodStart(t, typ, n+1)
}

// periodStart returns the time that is n of a transform's units after the start of 1970.
func periodStart(t iceberg.TimeTransform, typ iceberg.Type, n int) iceberg.Literal {
	var years, months, days, hours int
	switch t.(type) {
	case iceberg.YearTransform:
		years = n
	case iceberg.MonthTransform:
		months = n
	case iceberg.DayTransform:
		days = n
	default:
		hours = n
	}
	at := time.Date(1970+years, time.Month(1+months), 1+days, hours, 0, 0, 0, time.UTC)
	if typ.Equals(iceberg.PrimitiveTypes.Date) {
		return iceberg.DateLiteral(at.Unix() / (24 * 60 * 60))
	}
	return iceberg.TimestampLiteral(at.UnixMicro())
}
