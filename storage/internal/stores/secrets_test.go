package stores

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEscapedTokenIsHidden(t *testing.T) {
	s := fake(t, map[string]string{"s3.session-token": "hush+hush/hush="}, func(w http.ResponseWriter, r *http.Request) {
		refuse(w, http.StatusBadRequest, "InvalidRequest", "token="+url.QueryEscape(r.Header.Get("X-Amz-Security-Token")))
	})
	_, err := s.Read(t.Context(), "s3://b/f")
	require.ErrorContains(t, err, "token=***")
	require.NotContains(t, err.Error(), "hush")
}
