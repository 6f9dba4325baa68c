// Package redact hides secrets in text that a server or a library has written.
package redact

import (
	"encoding/hex"
	"strings"
)

// maxEscapes is how often a secret may have been escaped and still be found.
// Twice covers a URL that is itself a parameter of another URL.
const maxEscapes = 2

// Secrets replaces each occurrence of a secret in text with "***". It also finds
// a secret that is URL-escaped, whichever characters the writer chose to escape,
// and the unescaped form of a secret that was given escaped.
func Secrets(text string, secrets ...string) string {
	hidden := make([]bool, len(text))
	readings := newReadings(text)
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		for _, form := range newReadings(secret) {
			for _, r := range readings {
				r.mark(form.text, hidden)
			}
		}
	}

	var out strings.Builder
	for i := range len(text) {
		switch {
		case !hidden[i]:
			out.WriteByte(text[i])
		case i == 0 || !hidden[i-1]:
			out.WriteString("***")
		}
	}
	return out.String()
}

// A reading is a text after some rounds of unescaping.
type reading struct {
	text string
	// offsets says where each byte began in the original text. It has one more
	// element for the end.
	offsets []int
}

// newReadings returns a text as it is, and after each round of unescaping.
func newReadings(text string) []reading {
	r := reading{text: text, offsets: make([]int, len(text)+1)}
	for i := range r.offsets {
		r.offsets[i] = i
	}
	readings := []reading{r}
	for len(readings) <= maxEscapes && strings.Contains(r.text, "%") {
		r = r.unescape()
		readings = append(readings, r)
	}
	return readings
}

// unescape decodes each %XX. Unlike net/url, it passes over a "%" that starts no escape.
func (r reading) unescape() reading {
	var (
		text    []byte
		offsets []int
	)
	for i := 0; i < len(r.text); i++ {
		offsets = append(offsets, r.offsets[i])
		b := r.text[i]
		if b == '%' && i+2 < len(r.text) {
			if decoded, err := hex.DecodeString(r.text[i+1 : i+3]); err == nil {
				b = decoded[0]
				i += 2
			}
		}
		text = append(text, b)
	}
	return reading{text: string(text), offsets: append(offsets, r.offsets[len(r.text)])}
}

// mark sets hidden for the bytes of the original text that spell a secret in this reading.
func (r reading) mark(secret string, hidden []bool) {
	// A query writes a space as a plus sign, so the two count as the same.
	text := strings.ReplaceAll(r.text, " ", "+")
	secret = strings.ReplaceAll(secret, " ", "+")
	for start := range len(text) {
		if !strings.HasPrefix(text[start:], secret) {
			continue
		}
		for i := r.offsets[start]; i < r.offsets[start+len(secret)]; i++ {
			hidden[i] = true
		}
	}
}
