package write

import (
	"strings"
	"unicode/utf8"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/delimited"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// observe learns from the first rows how the file writes the values of one of its targets.
func (l *loader) observe(target int, t iceberg.Type) {
	for _, text := range l.reader.Preview(target) {
		switch {
		case isNumber(t):
			l.numbers.Observe(text)
		case hasDate(t):
			l.dates[target].Observe(text)
		}
	}
}

func isNumber(t iceberg.Type) bool {
	switch t.(type) {
	case iceberg.Int32Type, iceberg.Int64Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.DecimalType:
		return true
	}
	return false
}

func hasDate(t iceberg.Type) bool {
	switch t.(type) {
	case iceberg.DateType, iceberg.TimestampType, iceberg.TimestampNsType:
		return true
	}
	return value.Zoned(t)
}

// fieldValue returns the SQL value that a field of the file has for its column.
func (l *loader) fieldValue(f delimited.Field, column iceberg.NestedField, dates *delimited.Dates) (any, error) {
	if f.Null {
		return nil, nil
	}

	// Bytes and text are kept exactly as they are.
	switch column.Type.(type) {
	case iceberg.BinaryType, iceberg.FixedType:
		return f.Text, nil
	}
	if !utf8.ValidString(f.Text) {
		return nil, fault.Errorf(ErrBadFile,
			"the text is not UTF-8; name its encoding, such as CHARACTER SET latin1 for Windows-1252")
	}
	if _, ok := column.Type.(iceberg.StringType); ok {
		return f.Text, nil
	}

	// For every other type, space does not count and an empty field is NULL.
	text := strings.TrimSpace(f.Text)
	if text == "" {
		return nil, nil
	}
	if hasDate(column.Type) {
		date, err := dates.Read(text)
		if err != nil {
			return nil, badFile(err)
		}
		return date, nil
	}
	written := text
	if isNumber(column.Type) {
		text = l.numbers.Read(text, l.reader.Line)
	}

	switch t := column.Type.(type) {
	case iceberg.TimeType:
		return delimited.Clock(text), nil
	case iceberg.Int32Type, iceberg.Int64Type:
		return wholeNumber(text, written)
	case iceberg.DecimalType:
		_, fraction, _ := strings.Cut(text, ".")
		if !l.rounded && len(strings.TrimRight(fraction, "0")) > t.Scale() {
			l.rounded = true
			l.env.Warn("numbers were rounded to fit their columns, first %s for %s on line %d",
				text, column.Name, l.reader.Line)
		}
	}
	return text, nil
}

// wholeNumber accepts digits, which may end in .0 or .00. It refuses a fraction, which INSERT
// would round, and 1.000, which may be a thousand. It also refuses an exponent, because a
// spreadsheet writes 1.23457E+15 for a number whose digits it has dropped.
func wholeNumber(text, written string) (any, error) {
	whole, fraction, found := strings.Cut(text, ".")
	switch {
	case len(fraction) == 3 && whole != "0":
		return nil, fault.Errorf(value.ErrWrongType, "%s is not a whole number, unless it has a thousands "+
			"separator, which no other number shows", value.Describe(written))
	case found && fraction != "0" && fraction != "00", strings.ContainsAny(whole, ",eE"):
		return nil, fault.Errorf(value.ErrWrongType,
			"%s is not a whole number in plain digits", value.Describe(written))
	}
	return whole, nil
}
