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

// A Format is what a LOAD DATA statement says of its file. A field that is empty or nil was left
// out of the statement, and the reader finds it out from the file.
type Format struct {
	Charset   string  // CHARACTER SET
	Separator string  // FIELDS TERMINATED BY
	Quote     *string // ENCLOSED BY: one byte, or empty for none
	Escape    *string // ESCAPED BY: one byte, or empty for none
	LineEnd   string  // LINES TERMINATED BY
	Prefix    string  // LINES STARTING BY
	Ignore    int     // IGNORE n LINES
}

// charsets gives the standard names of those character sets that MySQL names differently.
var charsets = map[string]string{
	"latin1": "windows-1252", "latin7": "iso-8859-13", "macroman": "macintosh",
	"utf16": "utf-16be", "ucs2": "utf-16be", "utf16le": "utf-16le",
	"cp932": "shift_jis", "ujis": "euc-jp", "euckr": "euc-kr",
	"koi8r": "koi8-r", "koi8u": "koi8-u", "tis620": "tis-620",
}

func (f Format) encoding() (encoding.Encoding, error) {
	name := strings.ToLower(f.Charset)
	if slices.Contains([]string{"", "utf8", "utf-8", "utf8mb3", "utf8mb4", "ascii", "binary"}, name) {
		return encoding.Nop, nil
	}
	e, err := htmlindex.Get(cmp.Or(charsets[name], name))
	if err != nil {
		return nil, fmt.Errorf("the character set %q is not known; "+
			"try utf8mb4, latin1, utf16le or a name such as cp1250", f.Charset)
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
	if max(len(f.Separator), len(f.LineEnd), len(f.Prefix)) > maxTerminator {
		return fmt.Errorf("TERMINATED BY and STARTING BY take at most %d bytes", maxTerminator)
	}
	_, err := f.encoding()
	return err
}

const (
	sampleSize    = 64 << 10 // how much of the start of a file serves to find out its format
	maxTerminator = 255      // the longest separator, line end or prefix, in bytes
)

// separatorLine matches the first line, such as "sep=;", by which a file tells Excel its separator.
var separatorLine = regexp.MustCompile(`(?i)^"?sep=([^\r\n])"?[,;\t]*(\r\n|\n|\r)`)

// open returns a scanner for a file that has a field for each column.
func (f Format) open(file io.Reader, columns []string) (*scanner, error) {
	e, err := f.encoding()
	if err != nil {
		return nil, err
	}
	decoded := transform.NewReader(file, unicode.BOMOverride(e.NewDecoder()))
	s := &scanner{in: bufio.NewReaderSize(decoded, sampleSize), line: 1}

	if m := separatorLine.FindSubmatch(s.peek(sampleSize)); m != nil {
		f.Separator = cmp.Or(f.Separator, string(m[1]))
		s.accept(string(m[0]))
		s.line++
	}

	sample := s.peek(sampleSize)
	if s.err != nil {
		return nil, s.err
	}
	if looksLikeUTF16(sample) || bytes.HasPrefix(sample, []byte(zipMagic)) {
		return nil, errors.New("the file is not UTF-8 text; " +
			"save it as CSV or, if it is UTF-16, add CHARACTER SET utf16le")
	}

	if f.Separator != "" {
		s.dialect = f.dialect(sample)
		return s, nil
	}
	f.Separator, err = f.findSeparator(sample, columns)
	if err != nil {
		return nil, err
	}
	s.dialect = f.dialect(sample)
	s.padding = f.findPadding(sample, columns)
	return s, nil
}

// zipMagic starts a ZIP archive, such as an Excel workbook.
const zipMagic = "PK\x03\x04"

// looksLikeUTF16 reports whether every other one of the first four bytes is zero.
func looksLikeUTF16(sample []byte) bool {
	if len(sample) < 4 {
		return false
	}
	bigEndian := sample[0] == 0 && sample[2] == 0
	littleEndian := sample[1] == 0 && sample[3] == 0
	return bigEndian || littleEndian
}

// dialect fills in what the format leaves out, except for the separator.
func (f Format) dialect(sample []byte) dialect {
	d := dialect{separator: f.Separator, prefix: f.Prefix, lineEnds: []string{f.LineEnd}}

	// Any of the usual line ends stands for them all. A lone \r counts only if it is asked for or comes first.
	if slices.Contains([]string{"", "\n", "\r\n", "\r"}, f.LineEnd) {
		d.lineEnds = []string{"\r\r\n", "\r\n", "\n"}
		if f.LineEnd == "\r" || firstLineEndsInCR(sample) {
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

// firstLineEndsInCR reports whether the first line ends in \r without a \n, as on the classic Mac OS.
func firstLineEndsInCR(sample []byte) bool {
	i := bytes.IndexAny(sample, "\r\n")
	if i < 0 {
		return false
	}
	after := bytes.TrimLeft(sample[i:], "\r")
	return !bytes.HasPrefix(after, []byte("\n"))
}

// findSeparator returns the separator that reveals a header, or else splits most of the first
// records into a field for each column. A tab, which is MySQL's default, wins a tie.
func (f Format) findSeparator(sample []byte, columns []string) (string, error) {
	const tab = "\t"
	best := tab
	rival := ""
	bestScore := 0
	for _, separator := range []string{tab, ",", ";", "|"} {
		score := f.score(separator, sample, columns)
		switch {
		case score > bestScore:
			best = separator
			rival = ""
			bestScore = score
		case score == bestScore && best != tab:
			rival = separator
		}
	}
	if rival != "" {
		return "", fmt.Errorf("both %q and %q could be the separator; say which with FIELDS TERMINATED BY", best, rival)
	}
	return best, nil
}

// findPadding returns a space if one follows each separator of the header, or else of all the first
// records. People who type a file by hand write it so.
func (f Format) findPadding(sample []byte, columns []string) string {
	if f.Separator == "\t" {
		return ""
	}
	enough := min(f.score(f.Separator, sample, columns), headerScore)
	if f.score(f.Separator+" ", sample, columns) >= enough {
		return " "
	}
	return ""
}

// A header outweighs all records that fit, and one of those outweighs all that do not.
const (
	rowScore    = aheadRecords + 1
	headerScore = rowScore * rowScore
)

// score rates how well a separator splits the first records.
func (f Format) score(separator string, sample []byte, columns []string) int {
	f.Separator = separator
	s := &scanner{in: bufio.NewReader(bytes.NewReader(sample)), dialect: f.dialect(sample)}
	records := readAhead(s)

	score := 0
	width := len(columns)
	h, err := f.findHeader(records, columns)
	if h != nil || err != nil {
		score = headerScore
	}
	if h != nil {
		width = len(h.names)
	}
	for _, r := range records {
		switch {
		case len(trim(r.fields, width)) == width && !r.empty():
			score += rowScore
		case len(r.fields) > 1 && width > 1:
			score++ // If no separator fits, one that splits the records at all gives the clearest error.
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
