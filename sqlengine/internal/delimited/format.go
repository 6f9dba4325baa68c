package delimited

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Format is what a LOAD DATA statement says of its file. What is empty or nil was left out.
type Format struct {
	Charset       string
	Separator     string
	Quote, Escape *string // one byte, or empty for none
	LineEnd       string
	Prefix        string
	Ignore        int // lines at the start
}

// charsets gives the standard names of those character sets that MySQL names differently.
var charsets = map[string]string{
	"latin1": "windows-1252", "latin7": "iso-8859-13", "utf16": "utf-16be", "ucs2": "utf-16be", "utf16le": "utf-16le", "cp932": "shift_jis",
	"ujis": "euc-jp", "euckr": "euc-kr", "koi8r": "koi8-r", "koi8u": "koi8-u", "macroman": "macintosh", "tis620": "tis-620",
}

func (f Format) encoding() (encoding.Encoding, error) {
	name := strings.ToLower(f.Charset)
	if slices.Contains([]string{"", "utf8", "utf-8", "utf8mb3", "utf8mb4", "ascii", "binary"}, name) {
		return encoding.Nop, nil
	}
	e, err := htmlindex.Get(cmp.Or(charsets[name], name))
	if err != nil {
		return nil, fmt.Errorf("the character set %q is not known; try utf8mb4, latin1, utf16le or a name such as cp1250", f.Charset)
	}
	return e, nil
}

// Check reports what is wrong with the format, before any file is asked for.
func (f Format) Check() error {
	for _, c := range []*string{f.Quote, f.Escape} {
		if c != nil && len(*c) > 1 {
			return errors.New("ENCLOSED BY and ESCAPED BY take one ASCII character, or none")
		}
	}
	if max(len(f.Separator), len(f.LineEnd), len(f.Prefix)) > maxMark {
		return fmt.Errorf("TERMINATED BY and STARTING BY take at most %d bytes", maxMark)
	}
	_, err := f.encoding()
	return err
}

const (
	sampleSize = 64 << 10 // of the start of a file, from which its format is found out
	maxMark    = 255
)

// separatorLine is how a file tells Excel its separator.
var separatorLine = regexp.MustCompile(`(?i)^"?sep=([^\r\n])"?[,;\t]*(\r\n|\n|\r)`)

// open returns a scanner for a file whose records should have width fields.
func (f Format) open(file io.Reader, width int) (*scanner, error) {
	e, err := f.encoding()
	if err != nil {
		return nil, err
	}
	s := &scanner{in: bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(e.NewDecoder())), sampleSize), line: 1}
	if m := separatorLine.FindSubmatch(s.peek(sampleSize)); m != nil {
		f.Separator = string(m[1])
		s.accept(string(m[0]))
		s.line++
	}
	sample := s.peek(sampleSize)
	if s.err != nil {
		return nil, s.err
	}
	if head := sample[:min(len(sample), 4)]; len(head) == 4 && (head[0]|head[2] == 0 || head[1]|head[3] == 0) || bytes.HasPrefix(head, []byte("PK\x03\x04")) {
		return nil, errors.New("the file is not UTF-8 text; save it as CSV or, if it is UTF-16, add CHARACTER SET utf16le")
	}
	if f.Separator == "" {
		if f.Separator, err = f.findSeparator(sample, width); err != nil {
			return nil, err
		}
	}
	s.dialect = f.dialect(sample)
	return s, nil
}

func (f Format) dialect(sample []byte) dialect {
	d := dialect{separator: f.Separator, prefix: f.Prefix, lineEnds: []string{f.LineEnd}}
	if slices.Contains([]string{"", "\n", "\r\n", "\r"}, f.LineEnd) {
		d.lineEnds = []string{"\r\r\n", "\r\n", "\n"}
		if i := bytes.IndexAny(sample, "\r\n"); f.LineEnd == "\r" || i >= 0 && sample[i] == '\r' && !bytes.HasPrefix(bytes.TrimLeft(sample[i:], "\r"), []byte("\n")) {
			d.lineEnds = append(d.lineEnds, "\r")
		}
	}
	if f.Quote != nil {
		d.quote = *f.Quote
	} else if f.Separator != "\t" {
		d.quote = `"`
	}
	if f.Escape != nil && *f.Escape != d.quote { // A quote that escapes itself is the rule anyway.
		d.escape = *f.Escape
	}
	return d
}

// findSeparator returns the separator that splits most of the first records into
// width fields. A tab, which is MySQL's default, wins a tie.
func (f Format) findSeparator(sample []byte, width int) (string, error) {
	const tab = "\t"
	best := tab
	rival := ""
	bestScore := 0
	for _, f.Separator = range []string{tab, ",", ";", "|"} {
		switch score := f.score(sample, width); {
		case score > bestScore:
			best = f.Separator
			rival = ""
			bestScore = score
		case score == bestScore && best != tab:
			rival = f.Separator
		}
	}
	if rival != "" {
		return "", fmt.Errorf("both %q and %q could be the separator; say which with FIELDS TERMINATED BY", best, rival)
	}
	f.Separator = best + " "
	if best != tab && f.score(sample, width) >= bestScore {
		return f.Separator, nil // As people type it.
	}
	return best, nil
}

func (f Format) score(sample []byte, width int) (score int) {
	const records = 20
	s := &scanner{in: bufio.NewReader(bytes.NewReader(sample)), dialect: f.dialect(sample)}
	for range min(f.Ignore, sampleSize) + records {
		fields, _, err := s.record()
		switch {
		case errors.Is(err, io.EOF):
			return score
		case len(trim(fields, width)) == width && !allBlank(fields):
			score += sampleSize
		case len(fields) > 1 && width > 1: // It gives the clearest error.
			score++
		}
	}
	return score
}

// trim drops the empty fields after the first width.
func trim(fields []Field, width int) []Field {
	if len(fields) > width && allBlank(fields[width:]) {
		return fields[:width]
	}
	return fields
}

func allBlank(fields []Field) bool {
	return !slices.ContainsFunc(fields, func(f Field) bool { return !f.blank() })
}
