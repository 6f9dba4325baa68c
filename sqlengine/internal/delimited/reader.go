// Package delimited reads the files of LOAD DATA: MySQL's own format, and CSV as
// people save it. Where a file could mean two things it fails, and names the
// clause that decides. encoding/csv cannot serve: it has no escapes, no other
// line ends or quotes, and does not tell a quoted field from a bare one.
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
	// Line is where the last record, or the trouble with it, starts.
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
	records int
	width   int // of the first row, with any empty fields at its end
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
			if header, err := r.isHeader(fields, ignored); err != nil {
				return nil, err
			} else if header || ignored {
				r.Header = r.Header || !ignored
				continue
			}
			r.width = len(fields)
			r.Padded = r.width > 1 && !slices.ContainsFunc(fields[1:], func(f Field) bool { return !strings.HasPrefix(f.Text, " ") })
		}
		return r.check(fields)
	}
}

var nameNoise = strings.NewReplacer(" ", "", "_", "", "-", "", `"`, "", "@", "", "\u00a0", "")

func sameName(a, b string) bool { return strings.EqualFold(nameNoise.Replace(a), nameNoise.Replace(b)) }

// isHeader compares a row before the first of the data with the columns' names.
func (r *Reader) isHeader(fields []Field, ignored bool) (bool, error) {
	var inPlace, elsewhere []string
	for i, f := range fields {
		isIt := func(name string) bool { return sameName(name, f.Text) }
		if i < len(r.names) && isIt(r.names[i]) {
			inPlace = append(inPlace, f.Text)
		} else if slices.ContainsFunc(r.names, isIt) {
			elsewhere = append(elsewhere, f.Text)
		}
	}
	mostly := 2*(len(inPlace)+len(elsewhere)) >= len(r.names)
	switch {
	case len(elsewhere) > 0 && mostly:
		return false, fmt.Errorf("the header has %q in another place than the columns (%s); list the columns in the file's order, with a @variable for each field to leave out",
			elsewhere[0], strings.Join(r.names, ", "))
	case len(inPlace) == len(r.names):
		return true, nil
	case mostly && !ignored && len(inPlace) > 1:
		return false, fmt.Errorf("this looks like a header, but not all of its names are the columns (%s); to skip it, add IGNORE %d LINES", strings.Join(r.names, ", "), r.records)
	}
	return false, nil
}

func (r *Reader) check(all []Field) ([]Field, error) {
	fields := trim(all, len(r.names))
	if len(fields) != len(r.names) {
		return nil, fmt.Errorf("the row has %d fields, separated by %q, for the %d columns (%s); check FIELDS TERMINATED BY, the quotes, the column list, and IGNORE n LINES for a title",
			len(fields), r.Separator(), len(r.names), strings.Join(r.names, ", "))
	}
	// An unquoted separator could have pushed only empty fields off the end.
	if len(all) != r.width {
		return nil, fmt.Errorf("the row has %d fields where the first has %d; a value that holds %q needs quotes", len(all), r.width, r.Separator())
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

// interpret finds NULL, and what the statement must settle.
func (r *Reader) interpret(f *Field) error {
	s := r.scanner
	if !f.Quoted && f.Text == "NULL" && (s.quote != "" || r.format.Escape != nil && s.escape == "") {
		f.Null = true
	}
	if text := strings.TrimSpace(f.Text); !f.Quoted && strings.HasPrefix(text, `"`) && (r.format.Quote == nil || s.quote == `"` && text != f.Text) {
		return errors.New(`cannot tell whether its quotes are part of the value; remove any space before them, and add FIELDS ENCLOSED BY '"', or ENCLOSED BY '' to keep them`)
	}
	if r.format.Escape != nil || !strings.Contains(f.Text, `\`) {
		return nil
	}
	if f.Text == `\N` && !f.Quoted {
		f.Null = true
	} else if escapedCSV.MatchString(f.Text) || s.separator == "\t" && escapedTSV.MatchString(f.Text) {
		return errors.New(`cannot tell whether its backslash is an escape; add FIELDS ESCAPED BY '' to keep backslashes, or ESCAPED BY '\\' for a file that MySQL wrote`)
	}
	return nil
}
