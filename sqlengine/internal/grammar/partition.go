package grammar

import (
	"math"
	"strings"

	"github.com/apache/iceberg-go"
)

// A PartitionField is a transform of a column, such as day(ts). Rows with the same result share a partition.
type PartitionField struct {
	Column    string
	Transform iceberg.Transform
	Name      string // empty for the default
}

// A SortField is one term of a sort order.
type SortField struct {
	Column     string
	Transform  iceberg.Transform
	Descending bool
	NullsLast  bool
}

// columnPath parses the dotted name of a column, or of a field within one.
func (p *parser) columnPath() string {
	return strings.Join(p.path("a column's name"), ".")
}

// partitionField parses one item of PARTITIONED BY.
func (p *parser) partitionField(n *CreateTable) {
	if !startsType(p.peek(1)) {
		n.PartitionBy = append(n.PartitionBy, p.namedPartitionField())
		return
	}

	// Hive's form, PARTITIONED BY (region string), also declares the column.
	field := PartitionField{Column: p.peek(0).Value(), Transform: iceberg.IdentityTransform{}}
	n.PartitionBy = append(n.PartitionBy, field)
	p.column(n)
}

// namedPartitionField parses "term [AS name]".
func (p *parser) namedPartitionField() PartitionField {
	field := p.term()
	if p.accept("AS") {
		field.Name = p.name("the partition field's name")
	}
	return field
}

// term parses a column or a transform of one.
func (p *parser) term() PartitionField {
	if p.peek(1).Is("(") {
		return p.transform()
	}
	return PartitionField{Column: p.columnPath(), Transform: iceberg.IdentityTransform{}}
}

// sortField parses "term [ASC | DESC] [NULLS FIRST | NULLS LAST]".
func (p *parser) sortField() SortField {
	term := p.term()
	f := SortField{Column: term.Column, Transform: term.Transform}
	if !p.accept("ASC") {
		f.Descending = p.accept("DESC")
	}
	if p.accept("NULLS", "LAST") {
		f.NullsLast = true
	} else if !p.accept("NULLS", "FIRST") {
		f.NullsLast = f.Descending // By default, NULL is the least value.
	}
	return f
}

// plainTransforms are the transforms that take only a column, by each of their names.
var plainTransforms = map[string]iceberg.Transform{
	"identity": iceberg.IdentityTransform{}, "void": iceberg.VoidTransform{},
	"year": iceberg.YearTransform{}, "years": iceberg.YearTransform{},
	"month": iceberg.MonthTransform{}, "months": iceberg.MonthTransform{},
	"day": iceberg.DayTransform{}, "days": iceberg.DayTransform{}, "date": iceberg.DayTransform{},
	"hour": iceberg.HourTransform{}, "hours": iceberg.HourTransform{}, "date_hour": iceberg.HourTransform{},
}

func bucket(n int) iceberg.Transform { return iceberg.BucketTransform{NumBuckets: n} }

// transform parses a call such as day(ts) or bucket(16, id).
func (p *parser) transform() PartitionField {
	var field PartitionField
	name := strings.ToLower(p.name("a transform"))
	p.expect("(")
	switch name {
	case "bucket":
		column, n := p.columnAndSize("the number of buckets")
		field = PartitionField{Column: column, Transform: bucket(n)}
	case "truncate":
		column, n := p.columnAndSize("the width")
		field = PartitionField{Column: column, Transform: iceberg.TruncateTransform{Width: n}}
	default:
		if plainTransforms[name] == nil {
			p.invalid("unknown partition transform %q; "+
				"the transforms are identity, year, month, day, hour, bucket, truncate and void", name)
		}
		field = PartitionField{Column: p.columnPath(), Transform: plainTransforms[name]}
	}
	p.expect(")")
	return field
}

// columnAndSize parses "n, column" as Spark writes it, or "column, n" as Trino does.
func (p *parser) columnAndSize(what string) (column string, n int) {
	if p.peek(0).IsName() {
		column = p.columnPath()
		p.expect(",")
		return column, p.integer(what, 1, math.MaxInt32)
	}
	n = p.integer(what, 1, math.MaxInt32)
	p.expect(",")
	return p.columnPath(), n
}
