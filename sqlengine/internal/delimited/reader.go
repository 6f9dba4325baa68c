// Package delimited reads the files of LOAD DATA: MySQL's own format, and CSV as people save it.
// Where a file could mean two things, it fails and names the clause that decides.
//
// A [Format] holds what the statement says, and the rest is found out from the start of the file.
// A scanner then splits the text into records, and a [Reader] puts their fields in the columns'
// order. [Numbers] and [Dates] read the values. encoding/csv cannot serve: it has no escapes, no
// other line ends or quotes, and does not tell a quoted field from a bare one.
package delimited

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// A LineError is a fault of a file at a line.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return e.Err.Error() }

func (e *LineError) Unwrap() error { return e.Err }

func errorAt(line int, format string, args ...any) error {
	return &LineError{Line: line, Err: fmt.Errorf(format, args...)}
}

// A Reader returns a file's rows of data: no title, header or empty row.
type Reader struct {
	// Line is where the last record starts, also if it could not be read.
	Line int
	// Titles counts the rows above the header that were skipped without being asked to.
	Titles int
	// Header says that a row of column names was skipped without being asked to.
	Header bool
	// Skipped has the names of the header that are no column's.
	Skipped []string
	// Empty counts the rows without a value, which were skipped.
	Empty int
	// Padded says that a space follows each separator of the first row.
	Padded bool

	format  Format
	scanner *scanner
	ahead   []record // those that have been scanned, but not yet returned
	names   []string // of the file's fields
	places  []int    // the field of each column
	ignore  int      // the number of records before the data
	records int      // the number read so far
	width   int      // the number of fields in the first row of data, with any empty ones at its end
}

// NewReader starts on a file that has a field for each column: under its name if there is a header,
// and else in its place.
func NewReader(file io.Reader, format Format, columns []string) (*Reader, error) {
	s, err := format.open(file, columns)
	if err != nil {
		return nil, err
	}
	r := &Reader{format: format, scanner: s, ahead: readAhead(s), ignore: format.Ignore}

	h, err := format.findHeader(r.ahead, columns)
	if err != nil {
		return nil, err
	}
	if h == nil {
		r.names = columns
		for i := range columns {
			r.places = append(r.places, i)
		}
		return r, nil
	}

	r.names = h.names
	r.places = h.places
	r.Skipped = h.skipped()
	r.Header = h.index >= format.Ignore
	for _, title := range r.ahead[min(format.Ignore, h.index):h.index] {
		if !title.empty() {
			r.Titles++
		}
	}
	// A title is any text, so its quotes need not be in order.
	r.ahead = r.ahead[h.index+1:]
	r.ignore -= h.index + 1
	return r, nil
}

// Separator returns what the file has between its fields.
func (r *Reader) Separator() string { return r.scanner.separator }

// Reordered reports whether a header has just the columns, but in another order.
func (r *Reader) Reordered() bool { return len(r.Skipped) == 0 && !slices.IsSorted(r.places) }

// Preview returns the texts of a column in the first rows. It must precede Read.
func (r *Reader) Preview(column int) []string {
	var texts []string
	for i, row := range r.ahead {
		if i >= r.ignore && len(row.fields) >= len(r.names) {
			texts = append(texts, strings.TrimSpace(row.fields[r.places[column]].Text))
		}
	}
	return texts
}

// Read returns a field for each column, or io.EOF.
func (r *Reader) Read() ([]Field, error) {
	for {
		row := r.next()
		r.Line = row.line
		if row.err != nil {
			return nil, row.err
		}

		r.records++
		if r.records <= r.ignore {
			continue
		}
		if row.empty() {
			r.Empty++
			continue
		}
		if r.width == 0 {
			r.width = len(row.fields)
			r.Padded = isPadded(row.fields)
		}
		return r.pick(row.fields)
	}
}

func (r *Reader) next() record {
	if len(r.ahead) == 0 {
		return r.scanner.record()
	}
	row := r.ahead[0]
	r.ahead = r.ahead[1:]
	return row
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

// pick returns a record's field for each column, and fails if the record has too few or too many.
func (r *Reader) pick(all []Field) ([]Field, error) {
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

	picked := make([]Field, len(r.places))
	for i, place := range r.places {
		picked[i] = fields[place]
		if err := r.interpret(&picked[i]); err != nil {
			return nil, fmt.Errorf("field %d: %w", place+1, err)
		}
	}
	return picked, nil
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
