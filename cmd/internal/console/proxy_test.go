package console

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALoginThroughAProxyNeedsAPassword(t *testing.T) {
	s := newSite(t)
	s.sql("CREATE USER ann")
	throughProxy := func(user, password string) page {
		return s.visitor().do(http.MethodPost, "/login", url.Values{"user": {user}, "password": {password}}, "X-Forwarded-For", "192.0.2.1")
	}
	require.Equal(t, http.StatusUnauthorized, throughProxy("ann", "").status)
	require.Equal(t, "/", throughProxy("root", "secret").path)
	s.logIn("ann", "")
}
