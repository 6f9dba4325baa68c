// Package ordering reads sort orders as Spark spells them, such as "days(ts) DESC, id".
//
// syntax.go parses the text into terms, and this file binds them to the columns of a schema. An
// order is either a list of columns, each perhaps with one of Iceberg's transforms, or a curve.
// A curve, zorder or hilbert, sorts by several columns at once, so that a filter on any of them
// can skip files.
package ordering

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/storage"
)

// Parse reads an order such as "days(ts) DESC NULLS FIRST, a.b" or "zorder(a, b)".
func Parse(text string, schema *iceberg.Schema) (storage.Order, error) {
	order, err := parse(text, schema)
	switch {
	case errors.Is(err, fault.ErrNoColumn):
		return storage.Order{}, fmt.Errorf("sort order %.200q: %w", text, err)
	case err != nil:
		return storage.Order{}, fault.Errorf(fault.ErrInvalid, "sort order %.200q: %w", text, err)
	}
	return order, nil
}

func parse(text string, schema *iceberg.Schema) (storage.Order, error) {
	terms, err := parseTerms(text)
	if err != nil {
		return storage.Order{}, err
	}

	order := storage.Order{Curve: terms[0].curve()}
	for _, t := range terms {
		if t.curve() != order.Curve {
			return storage.Order{}, errMixed
		}
		if order.Curve == "" {
			order.Fields, err = t.appendField(order.Fields, schema)
		} else {
			order.Fields, err = t.appendCurveColumns(order.Fields, schema)
		}
		if err != nil {
			return storage.Order{}, err
		}
	}
	return order, nil
}

var errMixed = errors.New("zorder and hilbert cannot be mixed with each other or with plain columns; " +
	"put all columns inside one of them")

// curve returns the curve that t calls, or "" if t is a column or a transform.
func (t term) curve() storage.Curve {
	curve := storage.Curve(t.function)
	if curve == storage.ZOrder || curve == storage.Hilbert {
		return curve
	}
	return ""
}

// appendCurveColumns adds the columns of a curve that are not yet among fields.
func (t term) appendCurveColumns(fields []table.SortField, schema *iceberg.Schema) ([]table.SortField, error) {
	if len(t.numbers) > 0 {
		return nil, fmt.Errorf("%s takes only columns", t.function)
	}
	if t.direction != table.SortASC || t.nulls != table.NullsFirst {
		return nil, fmt.Errorf("%s has no direction; leave DESC and NULLS LAST out", t.function)
	}
	for _, path := range t.columns {
		column, err := findColumn(schema, path)
		if err != nil {
			return nil, err
		}
		f := t.sortField(column, iceberg.IdentityTransform{})
		if !slices.ContainsFunc(fields, f.Equals) {
			fields = append(fields, f)
		}
	}
	return fields, nil
}

func (t term) sortField(column iceberg.NestedField, transform iceberg.Transform) table.SortField {
	return table.SortField{
		SourceIDs: []int{column.ID},
		Transform: transform,
		Direction: t.direction,
		NullOrder: t.nulls,
	}
}

// appendField adds the sort field of a column or a transform.
func (t term) appendField(fields []table.SortField, schema *iceberg.Schema) ([]table.SortField, error) {
	transform, err := t.transform()
	if err != nil {
		return nil, err
	}
	column, err := findColumn(schema, t.columns[0])
	if err != nil {
		return nil, err
	}
	if !transform.CanTransform(column.Type) {
		return nil, fmt.Errorf("%s does not apply to column %s of type %s", t.function, column.Name, column.Type)
	}
	return append(fields, t.sortField(column, transform)), nil
}

// plainTransforms are the transforms that take only a column, by each of their names.
var plainTransforms = map[string]iceberg.Transform{
	"": iceberg.IdentityTransform{}, "identity": iceberg.IdentityTransform{},
	"year": iceberg.YearTransform{}, "years": iceberg.YearTransform{},
	"month": iceberg.MonthTransform{}, "months": iceberg.MonthTransform{},
	"day": iceberg.DayTransform{}, "days": iceberg.DayTransform{}, "date": iceberg.DayTransform{},
	"hour": iceberg.HourTransform{}, "hours": iceberg.HourTransform{}, "date_hour": iceberg.HourTransform{},
}

// transform returns the transform that t calls, and checks its arguments.
func (t term) transform() (iceberg.Transform, error) {
	if transform, ok := plainTransforms[t.function]; ok {
		if len(t.columns) != 1 || len(t.numbers) > 0 {
			return nil, fmt.Errorf("%s takes one column", t.function)
		}
		return transform, nil
	}

	if t.function != "bucket" && t.function != "truncate" {
		known := []string{"years", "months", "days", "hours", "bucket", "truncate", "zorder", "hilbert"}
		return nil, fmt.Errorf("there is no transform %q%s; the choices are %s",
			t.function, suggest.Nearest(t.function, known), strings.Join(known, ", "))
	}
	if len(t.columns) != 1 || len(t.numbers) != 1 {
		return nil, fmt.Errorf("%s takes a number and a column, as in %[1]s(16, id)", t.function)
	}
	n, err := strconv.ParseInt(t.numbers[0], 10, 32)
	if err != nil || n < 1 {
		return nil, fmt.Errorf("the number of %s is %s; it must be an int, 1 or more", t.function, t.numbers[0])
	}
	if t.function == "bucket" {
		return iceberg.BucketTransform{NumBuckets: int(n)}, nil
	}
	return iceberg.TruncateTransform{Width: int(n)}, nil
}

// findColumn returns a primitive column, or a primitive field within structs.
func findColumn(schema *iceberg.Schema, path []string) (iceberg.NestedField, error) {
	field, err := findField(schema.Fields(), path[0])
	if err != nil {
		return field, err
	}
	for _, name := range path[1:] {
		parent, isStruct := field.Type.(*iceberg.StructType)
		if !isStruct {
			return field, fmt.Errorf("column %s is not a struct, so it has no field %s to sort by", field.Name, name)
		}
		field, err = findField(parent.FieldList, name)
		if err != nil {
			return field, err
		}
	}

	switch field.Type.(type) {
	case iceberg.NestedType, iceberg.UnknownType, iceberg.VariantType, iceberg.GeometryType, iceberg.GeographyType:
		return field, fmt.Errorf("column %s has the type %s, which has no order; "+
			"use a primitive column or a field of a struct", field.Name, field.Type.Type())
	}
	return field, nil
}

// findField returns the field of that exact name, else the one of that name in any letter case.
func findField(fields []iceberg.NestedField, name string) (iceberg.NestedField, error) {
	var names []string
	var matches []iceberg.NestedField
	for _, f := range fields {
		if f.Name == name {
			return f, nil
		}
		if strings.EqualFold(f.Name, name) {
			matches = append(matches, f)
		}
		names = append(names, f.Name)
	}

	switch len(matches) {
	case 0:
		return iceberg.NestedField{}, fault.Errorf(fault.ErrNoColumn, "unknown column %.200q%s; the choices are %s",
			name, suggest.Nearest(name, names), strings.Join(names, ", "))
	case 1:
		return matches[0], nil
	default:
		return iceberg.NestedField{}, fmt.Errorf("column %q is ambiguous; spell it as %s or %s",
			name, matches[0].Name, matches[1].Name)
	}
}

// Key returns text that identifies an order by the ids of its columns, so renaming a column does not change it.
func Key(order storage.Order) string {
	key := string(order.Curve)
	for _, f := range order.Fields {
		key += fmt.Sprintf(" %s(%d) %s %s", f.Transform, f.SourceID(), f.Direction, f.NullOrder)
	}
	return key
}

// Describe spells an order as Parse reads it, except that it puts no name in backquotes.
func Describe(order storage.Order, schema *iceberg.Schema) string {
	var terms []string
	for _, f := range order.Fields {
		text, _ := schema.FindColumnName(f.SourceID())
		switch t := f.Transform.(type) {
		case iceberg.IdentityTransform:
		case iceberg.BucketTransform:
			text = fmt.Sprintf("bucket(%d, %s)", t.NumBuckets, text)
		case iceberg.TruncateTransform:
			text = fmt.Sprintf("truncate(%d, %s)", t.Width, text)
		default:
			text = fmt.Sprintf("%s(%s)", t, text)
		}
		if f.Direction == table.SortDESC {
			text += " DESC"
		}
		if f.NullOrder != defaultNulls(f.Direction) {
			text += " " + strings.ToUpper(strings.ReplaceAll(string(f.NullOrder), "-", " "))
		}
		terms = append(terms, text)
	}
	if order.Curve != "" {
		return fmt.Sprintf("%s(%s)", order.Curve, strings.Join(terms, ", "))
	}
	return strings.Join(terms, ", ")
}
