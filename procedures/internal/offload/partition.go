package offload

import (
	"fmt"
	"time"

	"github.com/apache/iceberg-go"
)

// A condition is a filter for Spark, with one for us that picks at least the same files.
type condition struct {
	sql  string
	expr iceberg.BooleanExpression
}

var always = condition{"true", iceberg.AlwaysTrue{}}

func (c condition) and(d condition) condition {
	switch {
	case c.sql == always.sql:
		return d
	case d.sql == always.sql:
		return c
	}
	return condition{and(c.sql, d.sql), iceberg.NewAnd(c.expr, d.expr)}
}

func (c condition) or(d condition) condition {
	return condition{or(c.sql, d.sql), iceberg.NewOr(c.expr, d.expr)}
}

func (s speller) condition(e iceberg.BooleanExpression) (condition, error) {
	sql, err := s.filter(e)
	return condition{sql, e}, err
}

// partition returns the condition that, of the partitions of a spec, only one meets.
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
	function := func(function string, width int) (condition, error) {
		value, err := literal(f.Transform.ResultType(typ), v)
		return condition{fmt.Sprintf("%s.system.%s(%d, %s) = %s", name(s.catalog), function, width, column, value), always.expr}, err
	}
	switch t := f.Transform.(type) {
	case iceberg.BucketTransform:
		return function("bucket", t.NumBuckets)
	case iceberg.TruncateTransform:
		return function("truncate", t.Width)
	case iceberg.IdentityTransform:
		if lit := asLiteral(v); lit != nil {
			return s.condition(iceberg.LiteralPredicate(iceberg.OpEQ, ref, lit))
		}
	case iceberg.TimeTransform:
		// Unlike Spark's days() and its like, a range also rules out files of older specs.
		if from, to := period(t, typ, v); from != nil {
			return s.condition(iceberg.NewAnd(iceberg.LiteralPredicate(iceberg.OpGTEQ, ref, from), iceberg.LiteralPredicate(iceberg.OpLT, ref, to)))
		}
	}
	return always, fmt.Errorf("this value of partition field %s", f.Name)
}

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
	n, ok := v.(int32)
	if day, isDate := v.(iceberg.Date); isDate {
		n = int32(day)
		ok = true
	}
	if !ok || n < 0 {
		return nil, nil
	}
	start := func(n int) iceberg.Literal {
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
	return start(int(n)), start(int(n) + 1)
}
