package rest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/redact"
)

// publicHeaders are those of a request that cannot hold a secret.
var publicHeaders = []string{"Accept", "Cache-Control", "Content-Type", "If-None-Match", "User-Agent", "X-Amz-Date", delegationHeader}

// redact makes a server's text fit to show: one short line, without what it may have
// echoed of our credentials or of the headers that it was sent.
func (a *auth) redact(text string, sent http.Header) string {
	const longest, shortestWord = 600, 8
	secrets := slices.Clone(a.secrets)
	for name, values := range sent {
		if slices.Contains(publicHeaders, name) {
			continue
		}
		for _, value := range values {
			words := strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || r == '=' || r == ',' })
			secrets = append(append(secrets, value), slices.DeleteFunc(words, func(w string) bool { return len(w) < shortestWord })...)
		}
	}
	text = redact.Secrets(text, secrets...)
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}
