package stores

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/fileio"
)

// S3 may say 200 before it has done anything, and then send these.
var hollowReplies = []string{"", `<?xml version="1.0" encoding="UTF-8"?>   `, "<Error><Code>InternalError</Code></Error>"}

func TestUploadNeedsTheStoresWord(t *testing.T) {
	data := noise(partBytes + 1)
	for _, hollow := range hollowReplies {
		for _, landed := range []bool{false, true} {
			aborted := false
			s := fake(t, map[string]string{"s3.multipart.part-size-bytes": fmt.Sprint(partBytes), "s3.retry.num-retries": "1"}, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				switch {
				case r.URL.Query().Has("uploads"):
					fmt.Fprint(w, "<Result><UploadId>1</UploadId></Result>")
				case r.Method == "POST":
					fmt.Fprint(w, hollow)
				case r.Method == "DELETE":
					aborted = true
				case r.Method == "GET" && landed:
					w.Header().Set("Content-Range", fmt.Sprint("bytes 0-0/", len(data)))
				case r.Method == "GET":
					refuse(w, http.StatusNotFound, "NoSuchKey", "")
				}
			})
			err := fileio.WriteFile(t.Context(), s, "s3://b/f", data)
			require.Equal(t, landed, err == nil, "%q: %v", hollow, err)
			require.Equal(t, !landed, aborted, hollow)
		}
	}
}

func TestDeleteNeedsTheStoresWord(t *testing.T) {
	for _, hollow := range append(hollowReplies, "<R><Error><Key>other</Key><Code>AccessDenied</Code></Error></R>") {
		failed := fake(t, nil, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == "POST" {
				fmt.Fprint(w, hollow)
			} else if r.URL.Path == "/b/locked" {
				refuse(w, http.StatusForbidden, "AccessDenied", "")
			}
		}).RemoveMany(t.Context(), []string{"s3://b/fine", "s3://b/locked"}, 0, func() {})
		require.Len(t, failed, 1, hollow)
		require.ErrorIs(t, failed["s3://b/locked"], fs.ErrPermission, hollow)
	}
}

func TestListingOfOtherNames(t *testing.T) {
	s := fake(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<R><Contents><Key>d%2Ff</Key></Contents><IsTruncated>false</IsTruncated></R>")
	})
	_, err := fileio.List(t.Context(), s, "s3://b/d", none)
	require.ErrorContains(t, err, `"d%2Ff", which is not below it`)
}

func TestOtherServers(t *testing.T) {
	page := func(status int, text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Del("ETag")
			w.WriteHeader(status)
			fmt.Fprint(w, text)
		}
	}
	raw := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprint(conn, text)
				conn.Close()
			}
		}
	}
	const notS3, html = "does not answer as S3 does; check s3.endpoint", "<!doctype html><html><meta charset=utf-8>Log in</html>"
	for i, c := range []struct {
		want   string
		handle http.HandlerFunc
	}{
		{notS3, http.NotFound}, {notS3, page(404, html)}, {notS3, page(200, html)}, {notS3, page(200, "<html></html>")},
		{"cannot be reached; check s3.endpoint", raw("-ERR unknown command\r\n")}, {"has never answered; check s3.endpoint", raw("")},
	} {
		s := fake(t, nil, c.handle)
		_, errList := fileio.List(t.Context(), s, "s3://b/d", none)
		for _, err := range []error{errList, fileio.WriteFile(t.Context(), s, "s3://b/f", []byte("x"))} {
			require.ErrorContains(t, err, c.want, i)
			require.NotErrorIs(t, err, fs.ErrNotExist, i)
		}
	}
}

func TestEndpointThatNamesTheBucket(t *testing.T) {
	var endpoint string
	s := fake(t, nil, func(w http.ResponseWriter, r *http.Request) {
		endpoint = "http://" + r.Host + "/b"
		refuse(w, http.StatusNotFound, "NoSuchKey", "")
	})
	_, err := fileio.List(t.Context(), s, "s3://b/d", none)
	require.ErrorContains(t, err, "s3.endpoint does not name the bucket")
	require.NotErrorIs(t, err, fs.ErrNotExist)
	_, err = s.Read(t.Context(), "s3://b/f")
	require.EqualError(t, err, "s3://b/f does not exist")
	_, err = s.With([]Grant{{Properties: map[string]string{"s3.endpoint": endpoint}}}, nil).Read(t.Context(), "s3://b/f")
	require.ErrorContains(t, err, "s3.endpoint seems to name the bucket")
}

func TestDenialSaysWhoseCredentials(t *testing.T) {
	s := fake(t, nil, func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusForbidden, "AccessDenied", "") })
	require.NotContains(t, s.Remove(t.Context(), "s3://b/f").Error(), "catalog")
	granted := s.With([]Grant{vended("", "token", time.Now().Add(time.Hour))}, nil)
	require.ErrorContains(t, granted.Remove(t.Context(), "s3://b/f"), "that the catalog gave")
}

func TestWrongEnvironment(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL_S3", "http://user:hush@127.0.0.1:1")
	_, err := fake(t, map[string]string{"s3.endpoint": ""}, http.NotFound).Read(t.Context(), "s3://b/f")
	require.ErrorContains(t, err, "AWS_ENDPOINT_URL_S3")
	require.NotContains(t, err.Error(), "hush")

	t.Setenv("AWS_CA_BUNDLE", filepath.Join(t.TempDir(), "missing.pem"))
	_, err = fake(t, nil, http.NotFound).Read(t.Context(), "s3://b/f")
	require.ErrorContains(t, err, "missing.pem")
	require.NotErrorIs(t, err, fs.ErrNotExist)
}
