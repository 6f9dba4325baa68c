package metafile

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A scanner moves through a JSON text, and checks its syntax on the way.
//
// It reads the plain strings and integers that fill a table's history many times as fast
// as encoding/json does. It leaves all else to that package, through decode.
type scanner struct {
	text string
	at   int
}

// peek skips white space, and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// take moves past c, if that comes next.
func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// unexpected returns the error for a text that does not go on with what it must.
func (s *scanner) unexpected(want string) error {
	if s.at == len(s.text) {
		return io.ErrUnexpectedEOF
	}
	return fmt.Errorf("expected %s at byte %d", want, s.at)
}

// end fails unless the text is over.
func (s *scanner) end() error {
	s.peek()
	if s.at < len(s.text) {
		return s.unexpected("the end")
	}
	return nil
}

// decode reads the next value with encoding/json.
func (s *scanner) decode(into any) error {
	d := json.NewDecoder(strings.NewReader(s.text[s.at:]))
	if err := d.Decode(into); err != nil {
		return fmt.Errorf("the value at byte %d: %w", s.at, err)
	}
	s.at += int(d.InputOffset())
	return nil
}

// isPlain says which bytes stand for themselves in a string: printable ASCII but for " and \.
var isPlain = func() (is [256]bool) {
	for c := ' '; c <= '~'; c++ {
		is[c] = c != '"' && c != '\\'
	}
	return is
}()

// string reads a string.
func (s *scanner) string() (string, error) {
	if s.peek() != '"' {
		return "", s.unexpected("a string")
	}
	rest := s.text[s.at+1:]
	n := 0
	for n < len(rest) && isPlain[rest[n]] {
		n++
	}
	if n < len(rest) && rest[n] == '"' {
		s.at += n + len(`""`)
		return rest[:n], nil
	}

	var decoded string
	err := s.decode(&decoded)
	return decoded, err
}

// integer reads an integer. It stops at a fraction or an exponent, so the next step fails.
func (s *scanner) integer() (int64, error) {
	s.peek()
	start := s.at
	s.take('-')
	firstDigit := s.at
	for s.at < len(s.text) && '0' <= s.text[s.at] && s.text[s.at] <= '9' {
		s.at++
	}
	if s.at > firstDigit+1 && s.text[firstDigit] == '0' {
		return 0, s.unexpected("no leading zero")
	}
	return strconv.ParseInt(s.text[start:s.at], 10, 64)
}

// object reads an object. It calls member with each key, which must read the value.
func (s *scanner) object(member func(key string) error) error {
	if !s.take('{') {
		return s.unexpected("an object")
	}
	if s.take('}') {
		return nil
	}
	for {
		key, err := s.string()
		if err != nil {
			return err
		}
		if !s.take(':') {
			return s.unexpected("a colon")
		}
		if err := member(key); err != nil {
			return err
		}
		if s.take('}') {
			return nil
		}
		if !s.take(',') {
			return s.unexpected("a comma")
		}
	}
}

// scanList reads an array, each of whose items is read by item. Null is an empty array.
func scanList[T any](s *scanner, item func(*scanner) (T, error)) ([]T, error) {
	if s.peek() == 'n' {
		return nil, s.decode(new(any))
	}
	if !s.take('[') {
		return nil, s.unexpected("an array")
	}
	if s.take(']') {
		return nil, nil
	}

	var items []T
	for {
		next, err := item(s)
		if err != nil {
			return nil, err
		}
		items = append(items, next)
		if s.take(']') {
			return items, nil
		}
		if !s.take(',') {
			return nil, s.unexpected("a comma")
		}
	}
}
