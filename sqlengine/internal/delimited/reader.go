// Package delimited reads the files of LOAD DATA: MySQL's own format, and CSV as people save it.
// Where a file could mean two things, it fails and names the clause that decides.
//
// A [Format] holds what the statement says, and the rest is found out from the start of the file.
// A scanner then splits the text into records, and a [Reader] skips the header and checks each
// record. encoding/csv cannot serve: it has no escapes, no other line ends or quotes, and does
// not tell a quoted field from a bare one.
package delimited

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// A Reader returns a file's records, without its header and its empty rows.
type Reader struct {
	// Line is where the last record starts, also if it could not be read.
	Line int
	// Header says that a row of column names was skipped without being asked to.
	Header bool
	// Empty counts the rows without a value, which were skipped.
	Empty int
	// Padded says that a space follows each separator of the first row.
	Padded bool

	format  Format
	names   []string
	scanner *scanner
	records int // the number read so far
	width   int // the number of fields in the first row of data, with any empty ones at its end
}

// NewReader starts on a file that has a field for each name.
func NewReader(file io.Reader, format Format, names []string) (*Reader, error) {
	s, err := format.open(file, len(names))
	return &Reader{format: format, names: names, scanner: s, Line: 1}, err
}

// Separator returns what the file has between its fields.
func (r *Reader) Separator() string { return r.scanner.separator }

// Read returns a field for each name, or io.EOF.
func (r *Reader) Read() ([]Field, error) {
	for {
		fields, line, err := r.scanner.record()
		r.Line = line
		if err != nil {
			return nil, err
		}

		r.records++
		ignored := r.records <= r.format.Ignore
		if allBlank(fields) {
			if !ignored {
				r.Empty++
			}
			continue
		}

		if r.width == 0 {
			header, err := r.isHeader(fields, ignored)
			if err != nil {
				return nil, err
			}
			if ignored {
				continue
			}
			if header {
				r.Header = true
				continue
			}
			r.width = len(fields)
			r.Padded = isPadded(fields)
		}
		return r.check(fields)
	}
}

// isPadded reports whether a record has several fields, and a space after each separator.
func isPadded(fields []Field) bool {
	for _, f := range fields[1:] {
		if !strings.HasPrefix(f.Text, " ") {
			return false
		}
	}
	return len(fields) > 1
}

// nameNoise removes what may differ between a column's name and its heading in a file.
var nameNoise = strings.NewReplacer(" ", "", "_", "", "-", "", `"`, "", "@", "", "\u00a0", "")

func sameName(a, b string) bool {
	return strings.EqualFold(nameNoise.Replace(a), nameNoise.Replace(b))
}

// isHeader reports whether a row before the data lists the columns' names in their order.
// It fails for a row that nearly does, since the values could then go to the wrong columns.
func (r *Reader) isHeader(fields []Field, ignored bool) (bool, error) {
	var inPlace, elsewhere []string
	for i, f := range fields {
		matches := func(name string) bool { return sameName(name, f.Text) }
		if i < len(r.names) && matches(r.names[i]) {
			inPlace = append(inPlace, f.Text)
		} else if slices.ContainsFunc(r.names, matches) {
			elsewhere = append(elsewhere, f.Text)
		}
	}

	mostlyNames := 2*(len(inPlace)+len(elsewhere)) >= len(r.names)
	switch {
	case mostlyNames && len(elsewhere) > 0:
		return false, fmt.Errorf("the header has %q in another place than the columns (%s); "+
			"list the columns in the file's order, with a @variable for each field to leave out",
			elsewhere[0], strings.Join(r.names, ", "))
	case len(inPlace) == len(r.names):
		return true, nil
	case mostlyNames && !ignored && len(inPlace) > 1:
		return false, fmt.Errorf("this looks like a header, but not all of its names are the columns (%s); "+
			"to skip it, add IGNORE %d LINES", strings.Join(r.names, ", "), r.records)
	}
	return false, nil
}

// check returns a record's field for each name, and fails if the record has too few or too many.
func (r *Reader) check(all []Field) ([]Field, error) {
	fields := trim(all, len(r.names))
	if len(fields) != len(r.names) {
		return nil, fmt.Errorf("the row has %d fields, separated by %q, for the %d columns (%s); "+
			"check FIELDS TERMINATED BY, the quotes, the column list, and IGNORE n LINES for a title",
			len(fields), r.Separator(), len(r.names), strings.Join(r.names, ", "))
	}
	// A separator within an unquoted value could have pushed only empty fields off the end.
	if len(all) != r.width {
		return nil, fmt.Errorf("the row has %d fields where the first has %d; a value that holds %q needs quotes",
			len(all), r.width, r.Separator())
	}

	for i := range fields {
		if err := r.interpret(&fields[i]); err != nil {
			return nil, fmt.Errorf("field %d: %w", i+1, err)
		}
	}
	return fields, nil
}

// These match a field whose every backslash could be an escape that MySQL's tools wrote.
var (
	escapedCSV = regexp.MustCompile(`^[^\\]*(\\[\\0\n"][^\\]*)+$`)
	escapedTSV = regexp.MustCompile(`^[^\\]*(\\([\\0bnrtZ]|$)[^\\]*)+$`)
)

var (
	errUnclearQuotes = errors.New(`cannot tell whether its quotes are part of the value; ` +
		`remove any space before them, and add FIELDS ENCLOSED BY '"', or ENCLOSED BY '' to keep them`)
	errUnclearBackslash = errors.New(`cannot tell whether its backslash is an escape; ` +
		`add FIELDS ESCAPED BY '' to keep backslashes, or ESCAPED BY '\\' for a file that MySQL wrote`)
)

// interpret marks a field that stands for NULL. It fails for one whose quotes or
// backslashes could mean two things, so that the statement must say which.
func (r *Reader) interpret(f *Field) error {
	s := r.scanner
	if !f.Quoted {
		// As in MySQL, the bare word is NULL in a file that has quotes, or that is said to have no escapes.
		escapesAreOff := r.format.Escape != nil && s.escape == ""
		if f.Text == "NULL" && (s.quote != "" || escapesAreOff) {
			f.Null = true
		}

		trimmed := strings.TrimSpace(f.Text)
		if strings.HasPrefix(trimmed, `"`) {
			spaceHidesQuote := s.quote == `"` && trimmed != f.Text
			if r.format.Quote == nil || spaceHidesQuote {
				return errUnclearQuotes
			}
		}
	}

	if r.format.Escape != nil || !strings.Contains(f.Text, `\`) {
		return nil
	}
	switch {
	case f.Text == `\N` && !f.Quoted:
		f.Null = true
	case escapedCSV.MatchString(f.Text), s.separator == "\t" && escapedTSV.MatchString(f.Text):
		return errUnclearBackslash
	}
	return nil
}
