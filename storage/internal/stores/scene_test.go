//go:build interop

package stores

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
	"github.com/sinter/sinter/storage/internal/fileio"
)

var startSeaweed = sync.OnceValues(func() (*peers.S3, error) {
	dir, err := os.MkdirTemp("", "sinter-stores-")
	if err != nil {
		return nil, err
	}
	server, err := peers.StartS3(context.Background(), dir)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	stopPeer = func() error { return errors.Join(server.Close(), os.RemoveAll(dir)) }
	return server, nil
})

// seaweed returns the server that all tests share.
func seaweed(t *testing.T) *peers.S3 {
	t.Helper()
	server, err := startSeaweed()
	require.NoError(t, err)
	return server
}

// A scene is a test's own directory in SeaweedFS, behind its own proxy.
type scene struct {
	*Stores
	t     *testing.T
	proxy *peers.Proxy
	dir   string // ends in "/"
}

// newScene takes properties that go over the right ones.
func newScene(t *testing.T, properties map[string]string) *scene {
	t.Helper()
	server := seaweed(t)
	proxy, err := peers.StartProxy(server.Endpoint)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, proxy.Close()) })
	all := server.Place().Properties
	all["s3.endpoint"] = proxy.URL
	all["s3.multipart.part-size-bytes"] = fmt.Sprint(partBytes)
	maps.Copy(all, properties)
	return &scene{Stores: open(t, all), t: t, proxy: proxy, dir: fmt.Sprintf("s3://%s/%s-%d/", peers.Bucket, t.Name(), rand.Int())}
}

func (s *scene) put(name string, data []byte) {
	s.t.Helper()
	require.NoError(s.t, fileio.WriteFile(s.t.Context(), s, s.dir+name, data))
}

func (s *scene) has(name string, want []byte) {
	s.t.Helper()
	got, err := s.Read(s.t.Context(), s.dir+name)
	require.NoError(s.t, err)
	require.True(s.t, slices.Equal(want, got), "%s has other bytes", name)
}

func (s *scene) names(skip func(string) bool) (names []string) {
	s.t.Helper()
	files, err := fileio.List(s.t.Context(), s, s.dir, skip)
	require.NoError(s.t, err)
	for _, f := range files {
		names = append(names, strings.TrimPrefix(f.Location, s.dir))
	}
	return names
}

func (s *scene) noUploads() {
	s.t.Helper()
	keys, err := seaweed(s.t).Uploads(context.Background())
	require.NoError(s.t, err)
	_, own := fileio.Split(s.dir)
	require.Empty(s.t, slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, own) }))
}

// spoil gives a fault to the first so many requests that have a method, and a query parameter unless that is "".
func (s *scene) spoil(times int, method, parameter string, fault peers.Fault) {
	s.proxy.Inject(func(r *http.Request) peers.Fault {
		if times == 0 || r.Method != method || parameter != "" && !r.URL.Query().Has(parameter) {
			return peers.NoFault
		}
		times--
		return fault
	})
}

// methods returns those of the requests since it was last called.
func (s *scene) methods() (methods []string) {
	for _, r := range s.proxy.Requests() {
		methods = append(methods, r.Method)
	}
	return methods
}
