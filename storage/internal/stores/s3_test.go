//go:build interop

package stores

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/test/peers"
	"github.com/sinter/sinter/storage/internal/fileio"
)

func TestSizes(t *testing.T) {
	s := newScene(t, map[string]string{"s3.checksum-enabled": "true"})
	for size, requests := range map[int]int{0: 1, 1: 1, 300 << 10: 1, partBytes: 1, partBytes + 1: 4, 2*partBytes + 7: 5} {
		name := fmt.Sprint(size)
		data := noise(size)
		s.proxy.Requests()
		s.put(name, data)
		require.Len(t, s.methods(), requests)
		s.has(name, data)
		require.Equal(t, []string{"GET"}, s.methods())

		f, err := s.Open(t.Context(), s.dir+name)
		require.NoError(t, err)
		got := make([]byte, size+1)
		n, err := f.ReadAt(got, 0)
		require.Equal(t, io.EOF, err)
		require.True(t, slices.Equal(data, got[:n]))
	}
	s.noUploads()
}

func TestSmallFileIsOneGet(t *testing.T) {
	s := newScene(t, nil)
	data := noise(100_000)
	s.put("f", data)
	s.proxy.Requests()
	f, err := s.OpenSized(t.Context(), s.dir+"f", int64(len(data)))
	require.NoError(t, err)
	for _, at := range []int{len(data) - 8, 0, 50_000} {
		got := make([]byte, 8)
		_, err := f.ReadAt(got, int64(at))
		require.NoError(t, err)
		require.Equal(t, data[at:at+8], got)
	}
	require.Equal(t, []string{"GET"}, s.methods())

	for _, recorded := range []int64{99_999, 100_001, 1 << 20} {
		f, err = s.OpenSized(t.Context(), s.dir+"f", recorded)
		require.NoError(t, err)
		_, err = f.ReadAt(make([]byte, 8), recorded-8)
		require.ErrorIs(t, err, fault.ErrDamaged)
	}
}

func TestReadResumes(t *testing.T) {
	s := newScene(t, map[string]string{"s3.retry.num-retries": "1"})
	data := noise(1 << 20)
	s.put("f", data)
	var ranges []string
	s.proxy.Inject(func(r *http.Request) peers.Fault {
		ranges = append(ranges, r.Header.Get("Range"))
		if len(ranges) < 3 {
			return peers.CutBody
		}
		return peers.NoFault
	})
	s.has("f", data)
	s.proxy.Inject(nil)
	require.Equal(t, []string{"", "bytes=524288-1048575", "bytes=786432-1048575"}, ranges)
}

func TestUploadOutlivesFaults(t *testing.T) {
	s := newScene(t, nil)
	data := noise(partBytes + 100)
	for _, step := range [][2]string{{"POST", "uploads"}, {"PUT", "partNumber"}, {"POST", "uploadId"}} {
		for _, f := range []peers.Fault{peers.Busy, peers.Reset, peers.DropReply, peers.CutBody} {
			name := fmt.Sprint(step[1], f)
			s.spoil(2, step[0], step[1], f)
			s.put(name, data)
			s.has(name, data)
			s.noUploads()
		}
	}
}

func TestFailedUploadIsAborted(t *testing.T) {
	s := newScene(t, map[string]string{"s3.retry.num-retries": "2"})
	data := noise(partBytes + 100)
	for _, step := range []struct {
		method, parameter string
		fault             peers.Fault
	}{{"POST", "uploads", peers.DropReply}, {"PUT", "partNumber", peers.DropReply}, {"POST", "uploadId", peers.Busy}} {
		s.spoil(-1, step.method, step.parameter, step.fault)
		require.ErrorContains(t, fileio.WriteFile(t.Context(), s, s.dir+"f", data), "keeps failing")
		s.noUploads()
	}
	// The cancellation comes while the store is beginning the upload, and while it takes a part.
	for _, parameter := range []string{"uploads", "partNumber"} {
		ctx, cancel := context.WithCancel(t.Context())
		s.proxy.Inject(func(r *http.Request) peers.Fault {
			if r.URL.Query().Has(parameter) {
				cancel()
			}
			return peers.NoFault
		})
		require.ErrorIs(t, fileio.WriteFile(ctx, s, s.dir+"f", data), context.Canceled)
		cancel()
		s.noUploads()
	}
	require.Empty(t, s.names(none))
}

var oddNames = []string{"d/a b", "d/a%20b", "d/a+b", "d/a?b#c", "t=10%3A00/é&<>.parquet"}

func TestOddNames(t *testing.T) {
	s := newScene(t, nil)
	var moved []string
	for _, name := range append(oddNames, "_hidden/f", "d/_hidden") {
		s.put(name, []byte(name))
	}
	s.put("empty/", nil)
	s.put("d_$folder$", nil)
	require.Equal(t, oddNames, s.names(func(name string) bool { return name == "_hidden" }))
	for _, name := range oddNames {
		moved = append(moved, s.dir+"moved/"+name)
		require.NoError(t, s.Move(t.Context(), s.dir+name, s.dir+"moved/"+name))
		s.has("moved/"+name, []byte(name))
	}
	s.proxy.Requests()
	var done atomic.Int64
	require.Empty(t, s.RemoveMany(t.Context(), append(moved, s.dir+"gone"), 0, func() { done.Add(1) }))
	require.Equal(t, []string{"POST"}, s.methods())
	require.EqualValues(t, len(moved)+1, done.Load())
	require.Equal(t, []string{"_hidden/f", "d/_hidden"}, s.names(none))
}

func TestMove(t *testing.T) {
	s := newScene(t, nil)
	ctx := t.Context()
	// The last is too large to be copied in one request.
	for _, size := range []int{0, 100, 16*partBytes + 1} {
		data := noise(size)
		s.proxy.Inject(nil)
		s.put("from", data)
		s.put("taken", []byte("theirs"))
		require.ErrorIs(t, s.Move(ctx, s.dir+"from", s.dir+"taken"), fs.ErrExist)
		s.has("taken", []byte("theirs"))

		s.spoil(1, "PUT", "", peers.DropReply)
		require.NoError(t, s.Move(ctx, s.dir+"from", s.dir+"to"))
		require.Equal(t, []string{"taken", "to"}, s.names(none))
		require.ErrorIs(t, s.Move(ctx, s.dir+"from", s.dir+"again"), fs.ErrNotExist)
		s.has("to", data)
		require.NoError(t, s.Remove(ctx, s.dir+"to"))
	}
	s.noUploads()

	local := filepath.Join(t.TempDir(), "f")
	require.NoError(t, s.Move(ctx, s.dir+"taken", local))
	require.Empty(t, s.names(none))
	require.NoError(t, s.Move(ctx, local, s.dir+"back"))
	s.has("back", []byte("theirs"))
	require.NoFileExists(t, local)
}

func TestErrorsSayWhich(t *testing.T) {
	server := seaweed(t)
	closed, err := peers.StartProxy(server.Endpoint)
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	for want, properties := range map[string]map[string]string{
		"cannot be reached; check s3.endpoint": {"s3.endpoint": closed.URL},
		"check s3.endpoint and":                {"s3.endpoint": strings.Replace(server.Endpoint, "http:", "https:", 1)},
		"check s3.access-key-id":               {"s3.access-key-id": "nobody"},
		"check s3.secret-access-key":           {"s3.secret-access-key": "not-the-secret"},
		"found no AWS credentials":             {"s3.access-key-id": "", "s3.secret-access-key": ""},
	} {
		s := newScene(t, properties)
		_, err := s.Read(t.Context(), s.dir+"f")
		require.ErrorContains(t, err, want)
		require.NotErrorIs(t, err, fs.ErrNotExist)
	}

	s := newScene(t, nil)
	_, err = s.Open(t.Context(), s.dir+"f")
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, errOpen := s.Open(t.Context(), "s3a://other/f")
	_, errList := fileio.List(t.Context(), s, "s3://other/d", none)
	for _, err := range []error{errOpen, errList} {
		require.ErrorContains(t, err, `has no bucket "other"`)
		require.NotErrorIs(t, err, fs.ErrNotExist)
	}
	require.ErrorIs(t, s.Remove(t.Context(), "s3://"+peers.Bucket+"/"), fault.ErrInvalid)
	require.ErrorIs(t, s.Remove(t.Context(), "hdfs://cluster/f"), fault.ErrUnsupported)

	s.put("a", nil)
	s.put("b", nil)
	reader := newScene(t, map[string]string{"s3.access-key-id": peers.ReaderKey})
	require.ErrorIs(t, fileio.WriteFile(t.Context(), reader, s.dir+"f", nil), fs.ErrPermission)
	failed := reader.RemoveMany(t.Context(), []string{s.dir + "a", s.dir + "b"}, 0, func() {})
	require.ErrorContains(t, failed[s.dir+"a"], "permission is denied")
	require.Len(t, failed, 2)
}

func TestCredentialsFromTheEnvironment(t *testing.T) {
	server := seaweed(t)
	right := server.Place().Properties
	t.Setenv("AWS_ACCESS_KEY_ID", right["s3.access-key-id"])
	t.Setenv("AWS_SECRET_ACCESS_KEY", right["s3.secret-access-key"])
	t.Setenv("AWS_ENDPOINT_URL_S3", server.Endpoint)
	s := newScene(t, nil)
	s.put("f", []byte("x"))
	s.Stores = open(t, nil)
	s.has("f", []byte("x"))
}

func TestListingIsWhole(t *testing.T) {
	s := newScene(t, nil)
	var want []string
	for i := range 2300 {
		want = append(want, fmt.Sprintf("d=1/%03x.parquet", i*7919%4096))
	}
	// SeaweedFS sorts these directories otherwise than AWS does.
	want = append(want, "d=1-x/f", "d=1.5/f", "d=1/a/f", "d=1/f/f", "d=10/f", "top")
	require.Empty(t, fileio.ForEach(t.Context(), func(ctx context.Context, name string) error {
		return fileio.WriteFile(ctx, s, s.dir+name, nil)
	}, want, 0, func() {}))
	require.Equal(t, slices.Sorted(slices.Values(want)), s.names(none))
}

func TestMoveLeavesATaggedSource(t *testing.T) {
	s := newScene(t, map[string]string{"s3.delete-enabled": "false", "s3.delete.tags.state": "deleted", "s3.write.tags.owner": "etl"})
	tagsOf := func(name string) map[string]string {
		_, key := fileio.Split(s.dir + name)
		out, err := seaweed(t).Client.GetObjectTagging(t.Context(), &s3.GetObjectTaggingInput{Bucket: new(peers.Bucket), Key: &key})
		require.NoError(t, err)
		tags := map[string]string{}
		for _, tag := range out.TagSet {
			tags[*tag.Key] = *tag.Value
		}
		return tags
	}
	for _, name := range []string{"fresh", "removed"} {
		s.put(name, []byte(name))
	}
	require.NoError(t, s.Remove(t.Context(), s.dir+"removed"))
	for _, name := range []string{"fresh", "removed"} {
		require.NoError(t, s.Move(t.Context(), s.dir+name, s.dir+name+"-moved"))
		s.has(name, []byte(name))
		require.Equal(t, map[string]string{"owner": "etl", "state": "deleted"}, tagsOf(name))
		require.Equal(t, map[string]string{"owner": "etl"}, tagsOf(name+"-moved"))
	}
}
