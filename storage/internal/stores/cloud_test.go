//go:build !sinter_quick

package stores

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The layer that iceberg-go puts on these clients would call all three failures a missing file, and rename the key.
func TestCloudTellsFailuresApart(t *testing.T) {
	const largeBytes = 1 << 20
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.Contains(path, "/denied/"):
			http.Error(w, r.URL.String()+r.Header.Get("Authorization"), http.StatusForbidden)
		case strings.Contains(path, "/nowhere/"):
			w.Header().Set("X-Ms-Error-Code", "ContainerNotFound")
			w.WriteHeader(http.StatusNotFound)
		case strings.HasSuffix(path, "/t=10%3A00/f"), strings.HasSuffix(path, "/b/lake/o"):
			fmt.Fprint(w, "{}")
		case strings.HasSuffix(path, "/large"):
			w.Header().Set("Content-Length", fmt.Sprint(largeBytes))
			_, _ = w.Write(noise(largeBytes))
		default:
			w.Header().Set("X-Ms-Error-Code", "BlobNotFound")
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	s := open(t, map[string]string{
		"gcs.service.host": server.URL, "gcs.oauth2.token": "hush",
		"adls.connection-string.account": "BlobEndpoint=" + server.URL + "/account;SharedAccessSignature=sig=hush",
	})
	for _, root := range []string{"gs://%s/", "abfss://%s@account.dfs.core.windows.net/"} {
		read := func(bucket, key string) error {
			_, err := s.Read(t.Context(), fmt.Sprintf(root, bucket)+key)
			return err
		}
		require.NoError(t, read("lake", "t=10%3A00/f"))
		require.ErrorIs(t, read("lake", "f"), fs.ErrNotExist)
		// The server ignores ranges, which must not yield the bytes of another place.
		f, err := s.OpenSized(t.Context(), fmt.Sprintf(root, "lake")+"large", largeBytes)
		require.NoError(t, err)
		_, err = f.ReadAt(make([]byte, 8), largeBytes-8)
		require.Error(t, err)
		for bucket, want := range map[string]string{"denied": "permission is denied", "nowhere": "no such bucket"} {
			err := read(bucket, "f")
			require.ErrorContains(t, err, want)
			require.NotErrorIs(t, err, fs.ErrNotExist)
			require.NotContains(t, err.Error(), "hush")
		}
	}
}
