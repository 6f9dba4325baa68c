package write

import (
	"strings"
	"unicode/utf8"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/delimited"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// fieldValue returns the SQL value that a field of the file has for its column.
func (l *loader) fieldValue(f delimited.Field, column iceberg.NestedField) (any, error) {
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
	switch t := column.Type.(type) {
	case iceberg.Int32Type, iceberg.Int64Type:
		return wholeNumber(text)
	case iceberg.Float32Type, iceberg.Float64Type:
		return l.numbers.Read(text, l.reader.Line), nil
	case iceberg.DecimalType:
		text = l.numbers.Read(text, l.reader.Line)
		_, fraction, _ := strings.Cut(text, ".")
		if !l.rounded && len(strings.TrimRight(fraction, "0")) > t.Scale() {
			l.rounded = true
			l.env.Warn("numbers were rounded to fit their columns, first %s for %s on line %d",
				text, column.Name, l.reader.Line)
		}
	}
	return text, nil
}

// wholeNumber accepts plain digits, which may end in .0 or .00. It refuses a fraction, which INSERT
// would round, and 1.000, which is likely a thousand. It also refuses an exponent, because a
// spreadsheet writes 1.23457E+15 for a number whose digits it has dropped.
func wholeNumber(text string) (any, error) {
	whole := text
	if i := strings.IndexAny(text, ".,"); i > 0 {
		if fraction := text[i+1:]; fraction == "0" || fraction == "00" {
			whole = text[:i]
		}
	}
	if strings.ContainsAny(whole, ".,eE") {
		return nil, fault.Errorf(value.ErrWrongType, "%s is not a whole number in plain digits", value.Describe(text))
	}
	return whole, nil
}
