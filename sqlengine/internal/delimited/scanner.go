package delimited

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxRecord bounds the memory that a quote which is never closed can take.
const maxRecord = 64 << 20

// A Field is one value of a record.
type Field struct {
	Text   string
	Quoted bool
	Null   bool
}

func (f Field) blank() bool {
	return !f.Null && !f.Quoted && strings.TrimSpace(f.Text) == ""
}

// A record is a row of the file, or the error that kept it from being read.
type record struct {
	fields []Field
	line   int // where it starts
	err    error
}

func (r record) empty() bool { return r.err == nil && allBlank(r.fields) }

// A scanner splits text into records.
type scanner struct {
	dialect

	in   *bufio.Reader
	line int    // the line being read
	size int    // the bytes of the record so far
	text []byte // the field so far
	err  error  // the first error of in, or that a record is too long
}

// A dialect is a Format with nothing left to find out.
type dialect struct {
	separator string
	padding   string // what is dropped after a separator
	prefix    string
	quote     string   // one byte, or empty
	escape    string   // one byte, or empty
	lineEnds  []string // the longest first
}

// accept consumes text, if it comes next and is not empty.
func (s *scanner) accept(text string) bool {
	if text == "" || !s.at(text[:1]) || !s.at(text) {
		return false
	}
	_, _ = s.in.Discard(len(text)) // It has been peeked at.
	return true
}

func (s *scanner) at(text string) bool { return string(s.peek(len(text))) == text }

func (s *scanner) peek(n int) []byte {
	b, err := s.in.Peek(n)
	if err != nil && s.err == nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return b
}

func (s *scanner) ended() bool { return len(s.peek(1)) == 0 || s.err != nil }

// acceptLineEnd consumes a line end, if one comes next. The end of the file counts as one.
func (s *scanner) acceptLineEnd() bool {
	for _, end := range s.lineEnds {
		if s.accept(end) {
			s.line++
			return true
		}
	}
	return s.ended()
}

// take moves one byte to the field's text.
func (s *scanner) take() byte {
	c, _ := s.in.ReadByte() // It has been peeked at.
	s.text = append(s.text, c)
	s.size++
	if s.size > maxRecord && s.err == nil {
		s.err = fmt.Errorf("the row is longer than %d MiB; is a quote never closed?", maxRecord>>20)
	}
	return c
}

// record returns the next record. After the last one, its error is io.EOF.
func (s *scanner) record() record {
	s.size = 0
	// As in MySQL, everything before the prefix is skipped, and so are lines without it.
	for s.prefix != "" && !s.ended() && !s.accept(s.prefix) {
		if !s.acceptLineEnd() {
			s.take()
		}
	}
	line := s.line
	if s.ended() && s.err == nil {
		return record{line: line, err: io.EOF}
	}

	var fields []Field
	for {
		f, more, err := s.field()
		if s.err != nil {
			err = s.err
		}
		if err != nil {
			return record{line: line, err: err}
		}
		const fieldCost = 32 // about what a Field takes beside its text
		fields = append(fields, f)
		s.size += fieldCost
		if s.size > maxRecord {
			return record{line: line, err: errors.New("the row has too many fields")}
		}
		if !more {
			return record{fields: fields, line: line}
		}
	}
}

// The first records show where the header is, and how the file writes numbers and dates.
const (
	aheadRecords = 1000
	aheadBytes   = 4 << 20
)

// readAhead returns the first records. It goes on after one that is malformed, which may be a title.
func readAhead(s *scanner) []record {
	var records []record
	size := 0
	for len(records) < aheadRecords && size < aheadBytes && !s.ended() {
		records = append(records, s.record())
		size += s.size
	}
	return records
}

var errTextAfterQuote = errors.New(`text follows a closing quote; ` +
	`double the quotes within a field or, if they are written \", add FIELDS ESCAPED BY '\\'`)

// field reads a field and what ends it, and reports whether another follows.
func (s *scanner) field() (f Field, more bool, err error) {
	s.text = s.text[:0]
	f.Quoted = s.accept(s.quote)
	if f.Quoted {
		if err := s.quoted(); err != nil {
			return f, false, err
		}
	}

	for !more && !s.acceptLineEnd() {
		switch {
		case s.accept(s.separator):
			s.accept(s.padding)
			more = true
		case f.Quoted:
			return f, false, errTextAfterQuote
		case s.accept(s.escape):
			f.Null = len(s.text) == 0 && s.at("N")
			s.escaped()
		default:
			s.take()
		}
	}

	f.Text = string(s.text)
	f.Null = f.Null && f.Text == "N" // \N is NULL only if it is the whole field.
	return f, more, nil
}

// quoted reads a field up to and including its closing quote. A doubled quote stands for one.
func (s *scanner) quoted() error {
	for !s.ended() {
		switch {
		case s.accept(s.quote):
			if !s.at(s.quote) {
				return nil
			}
			s.take()
		case s.accept(s.escape):
			s.escaped()
		case s.take() == '\n':
			s.line++
		}
	}
	return errors.New("a quote is never closed")
}

var escapes = map[byte]byte{'0': 0, 'b': '\b', 'n': '\n', 'r': '\r', 't': '\t', 'Z': 0x1a}

// escaped reads the byte after an escape character.
func (s *scanner) escaped() {
	if s.ended() {
		s.text = append(s.text, s.escape...)
		return
	}
	c := s.take()
	if meant, ok := escapes[c]; ok {
		s.text[len(s.text)-1] = meant
	} else if c == '\n' {
		s.line++
	}
}
