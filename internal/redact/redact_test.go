package redact

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEscapedSecretsAreHidden(t *testing.T) {
	for _, secret := range []string{"plain", "a+b/c=", "two words", "p@ss:w%rd?&", "100%41", "é\xff%"} {
		for _, echo := range []string{
			secret,
			url.QueryEscape(secret),
			url.PathEscape(secret),
			url.User(secret).String(),
			strings.ToLower(url.QueryEscape(secret)),
			url.QueryEscape(url.QueryEscape(secret)),
		} {
			assert.Equal(t, "50% of <***> and %20<***>", Secrets("50% of <"+echo+"> and %20<"+echo+">", secret), echo)
			assert.Equal(t, "***", Secrets(echo, secret), echo)
		}
	}
}

func TestSecrets(t *testing.T) {
	assert.Equal(t, "sig=***", Secrets("sig=a+b=", "a%2Bb%3D"), "a secret that was given escaped")
	assert.Equal(t, "<***>", Secrets("<abcdef>", "abc", "abcd", "cdef"), "secrets that overlap")
	assert.Equal(t, "%***", Secrets("%41bc", "41bc"), "a secret after a percent sign")
	assert.Equal(t, "a%2Fb + %", Secrets("a%2Fb + %", "", "other"), "the rest stays as it was written")
}
