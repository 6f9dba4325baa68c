package rest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/redact"
)

// publicHeaders are the headers of a request that cannot hold a secret.
var publicHeaders = []string{
	"Accept", "Cache-Control", "Content-Type", "If-None-Match", "User-Agent", "X-Amz-Date", delegationHeader,
}

// safeText makes a server's text fit to show: one short line, without anything that
// the server may have echoed of our credentials or of the headers that it was sent.
func (a *auth) safeText(text string, sent http.Header) string {
	const maxBytes = 600
	secrets := slices.Concat(a.secrets, headerSecrets(sent))
	text = redact.Secrets(text, secrets...)

	text = strings.Join(strings.Fields(text), " ")
	if len(text) > maxBytes {
		text = strings.ToValidUTF8(text[:maxBytes], "") + "…"
	}
	return text
}

// headerSecrets returns the values of the headers that may be secret. It adds their
// longer words, since a server may echo just the token of "Bearer TOKEN".
func headerSecrets(header http.Header) []string {
	const minWordBytes = 8
	isSeparator := func(r rune) bool { return r == ' ' || r == '=' || r == ',' }

	var secrets []string
	for name, values := range header {
		if slices.Contains(publicHeaders, name) {
			continue
		}
		for _, value := range values {
			secrets = append(secrets, value)
			for word := range strings.FieldsFuncSeq(value, isSeparator) {
				if len(word) >= minWordBytes {
					secrets = append(secrets, word)
				}
			}
		}
	}
	return secrets
}
