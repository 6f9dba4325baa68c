package stores

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/props"
)

// fake returns stores whose S3 is a handler, called for one request at a time.
// It plays what AWS does and SeaweedFS does not.
func fake(t *testing.T, properties map[string]string, handle http.HandlerFunc) *Stores {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("ETag", `"1"`)
		handle(w, r)
	}))
	t.Cleanup(server.Close)
	all := map[string]string{"s3.endpoint": server.URL, "s3.access-key-id": "user", "s3.secret-access-key": "user-secret"}
	maps.Copy(all, properties)
	return open(t, all)
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
}

func TestKeysAreLiteral(t *testing.T) {
	keys := []string{"a//b", "a/../b", "a/./b", "/a", "a%2Fb", "a\x01b", "a\xffb"}
	var paths, deleted []string
	s := fake(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch key := strings.TrimPrefix(r.URL.Path, "/b/"); r.Method {
		case "PUT":
			paths = append(paths, key)
		case "DELETE":
			deleted = append(deleted, key)
		case "POST":
			var batch struct {
				Keys []string `xml:"Object>Key"`
			}
			assert.NoError(t, xml.Unmarshal(body, &batch))
			deleted = append(deleted, batch.Keys...)
			sum := md5.Sum(body)
			assert.Equal(t, base64.StdEncoding.EncodeToString(sum[:]), r.Header.Get("Content-Md5"))
			fmt.Fprint(w, strings.ReplaceAll(string(body), "Object>", "Deleted>"))
		}
		for name := range r.Header {
			assert.NotRegexp(t, "(?i)checksum|trailer|encoding-length", name)
		}
	})
	var locations []string
	for _, key := range keys {
		locations = append(locations, "s3n://b/"+key)
		require.NoError(t, fileio.WriteFile(t.Context(), s, "s3n://b/"+key, []byte("x")))
	}
	require.Empty(t, s.RemoveMany(t.Context(), locations, 0, func() {}))
	require.Equal(t, keys, paths)
	require.ElementsMatch(t, keys, deleted)
}

func TestBatchReportsEachKey(t *testing.T) {
	var bodies []string
	s := fake(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies = append(bodies, string(body))
		if len(bodies) > 1 {
			fmt.Fprint(w, "<DeleteResult><Deleted><Key>busy</Key></Deleted></DeleteResult>")
			return
		}
		fmt.Fprint(w, `<DeleteResult><Deleted><Key>fine</Key></Deleted>
			<Error><Key>busy</Key><Code>SlowDown</Code></Error><Error><Key>gone</Key><Code>NoSuchKey</Code></Error>
			<Error><Key>locked</Key><Code>AccessDenied</Code><Message>Object is locked</Message></Error></DeleteResult>`)
	})
	failed := s.RemoveMany(t.Context(), []string{"s3://b/busy", "s3://b/gone", "s3://b/locked", "s3://b/fine"}, 0, func() {})
	require.Len(t, failed, 1)
	require.ErrorContains(t, failed["s3://b/locked"], "Object is locked")
	require.Len(t, bodies, 2)
	require.Regexp(t, `^<Delete[^>]*><Object><Key>busy</Key></Object></Delete>`, bodies[1])
}

// The SDK's own retries would stop after 100 in all, until some request succeeds.
func TestThrottlingHasNoQuota(t *testing.T) {
	left := 300
	s := fake(t, map[string]string{"s3.retry.num-retries": "300"}, func(w http.ResponseWriter, _ *http.Request) {
		left--
		if left >= 0 {
			refuse(w, []int{503, 429}[left%2], "Busy", "")
		}
	})
	require.NoError(t, s.Remove(t.Context(), "s3://b/f"))
}

func TestRegion(t *testing.T) {
	handle := func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/") {
			w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
			refuse(w, http.StatusMovedPermanently, "PermanentRedirect", "")
		}
	}
	require.NoError(t, fake(t, nil, handle).Remove(t.Context(), "s3://b/f"))
	wrong := map[string]string{"client.region": "us-west-2"}
	require.ErrorContains(t, fake(t, wrong, handle).Remove(t.Context(), "s3://b/f"), "in the region eu-north-1, not us-west-2")
	wrong["s3.cross-region-access-enabled"] = "true"
	require.NoError(t, fake(t, wrong, handle).Remove(t.Context(), "s3://b/f"))
}

func TestWriteProperties(t *testing.T) {
	var got http.Header
	s := fake(t, map[string]string{
		"s3.sse.type": "kms", "s3.sse.key": "alias/lake", "s3.acl": "bucket-owner-full-control",
		"s3.write.storage-class": "INTELLIGENT_TIERING", "s3.write.tags.team": "data eng",
	}, func(_ http.ResponseWriter, r *http.Request) { got = r.Header })
	require.NoError(t, fileio.WriteFile(t.Context(), s, "s3://b/f", nil))
	for name, want := range map[string]string{
		"Server-Side-Encryption": "aws:kms", "Server-Side-Encryption-Aws-Kms-Key-Id": "alias/lake",
		"Acl": "bucket-owner-full-control", "Storage-Class": "INTELLIGENT_TIERING", "Tagging": "team=data%20eng",
	} {
		require.Equal(t, want, got.Get("X-Amz-"+name))
	}
	for key, value := range map[string]string{
		"s3.endpoint": "host:9000", "s3.path-style-access": "yes", "s3.sse.type": "custom", "s3.sse.key": "k", "s3.access-key-id": "alone",
		"s3.multipart.part-size-bytes": "1024", "s3.acl": "open", "client.assume-role.external-id": "x", "gcs.no-auth": "1",
	} {
		_, err := New(props.New(map[string]string{key: value}))
		require.ErrorIs(t, err, fault.ErrInvalid, key)
	}
}

func TestAssumeRole(t *testing.T) {
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>key</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>
			<SessionToken>%s %s</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			r.FormValue("RoleArn"), r.FormValue("ExternalId"))
	}))
	defer sts.Close()
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
	var token string
	s := fake(t, map[string]string{"client.assume-role.arn": "arn:role", "client.assume-role.external-id": "id"},
		func(_ http.ResponseWriter, r *http.Request) { token = r.Header.Get("X-Amz-Security-Token") })
	require.NoError(t, s.Remove(t.Context(), "s3://b/f"))
	require.Equal(t, "arn:role id", token)
}

func vended(prefix, token string, expires time.Time) Grant {
	return Grant{Prefix: prefix, Properties: map[string]string{
		"s3.access-key-id": "key", "s3.secret-access-key": "secret", "s3.session-token": token,
		"s3.session-token-expires-at-ms": fmt.Sprint(expires.UnixMilli()),
	}}
}

func TestTokenExpiresInAnUpload(t *testing.T) {
	valid := "token-0"
	renewals := 0
	later := time.Now().Add(time.Hour)
	var sizes []int64
	s := fake(t, map[string]string{"s3.multipart.part-size-bytes": fmt.Sprint(partBytes)}, func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		switch token := r.Header.Get("X-Amz-Security-Token"); {
		case token != valid:
			refuse(w, http.StatusBadRequest, "ExpiredToken", token+" has expired")
		case r.URL.Query().Has("uploads"):
			valid = "token-1"
			fmt.Fprint(w, "<Result><UploadId>1</UploadId></Result>")
		case r.Method == "PUT":
			sizes = append(sizes, n)
		default:
			valid = "none"
			fmt.Fprint(w, "<Result><ETag>1</ETag></Result>")
		}
	}).With([]Grant{vended("s3a://b/t/", valid, later), vended("s3", "too-wide", later)}, func(context.Context) ([]Grant, error) {
		renewals++
		return []Grant{vended("", fmt.Sprint("token-", renewals), later)}, nil
	})
	require.NoError(t, fileio.WriteFile(t.Context(), s, "s3://b/t/f", noise(2*partBytes+1)))
	require.Equal(t, 1, renewals)
	require.ElementsMatch(t, []int64{partBytes, partBytes, 1}, sizes)

	err := s.Remove(t.Context(), "s3://b/t/f")
	require.ErrorContains(t, err, "*** has expired")
	require.Equal(t, 2, renewals)
}

func TestRenewalBeforeExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down error
		lease := newLeases([]Grant{vended("", "first", time.Now().Add(time.Hour))}, func(context.Context) ([]Grant, error) {
			return []Grant{vended("", "next", time.Now().Add(time.Hour))}, down
		}).of("s3://b/f")
		after := func(d time.Duration) string {
			time.Sleep(d)
			grant, err := lease(t.Context(), nil)
			if err != nil {
				return err.Error()
			}
			return grant.Properties["s3.session-token"]
		}
		require.Equal(t, "first", after(54*time.Minute))
		require.Equal(t, "next", after(2*time.Minute))
		down = errors.New("the catalog is down")
		require.Equal(t, "next", after(56*time.Minute))
		require.Contains(t, after(5*time.Minute), "the catalog is down")
	})
}

// listKeys answers as AWS does, from sorted keys.
func listKeys(w io.Writer, keys []string, q url.Values) {
	prefix := q.Get("prefix")
	after := max(q.Get("start-after"), q.Get("continuation-token"))
	at, _ := slices.BinarySearch(keys, max(prefix, after+"\x00"))
	more := func() bool { return at < len(keys) && strings.HasPrefix(keys[at], prefix) }
	fmt.Fprint(w, "<R><EncodingType>url</EncodingType>")
	for n := 0; n < 100 && more(); n++ {
		if dir, _, nested := strings.Cut(keys[at][len(prefix):], "/"); nested && q.Has("delimiter") {
			fmt.Fprintf(w, "<CommonPrefixes><Prefix>%s</Prefix></CommonPrefixes>", url.QueryEscape(prefix+dir+"/"))
			at, _ = slices.BinarySearch(keys, prefix+dir+"0")
		} else {
			fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", url.QueryEscape(keys[at]))
			at++
		}
	}
	fmt.Fprintf(w, "<IsTruncated>%t</IsTruncated><NextContinuationToken>%s</NextContinuationToken></R>", more(), keys[max(at-1, 0)])
}

func TestListingShapes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for shape, name := range map[string]func(i int) string{
		"random":     func(int) string { return fmt.Sprintf("data/%x", random.Uint64()) },
		"counted":    func(i int) string { return fmt.Sprintf("data/%05d-é x", i) },
		"partitions": func(i int) string { return fmt.Sprintf("data/d=%d/%d", i%37, i) },
		"sparse":     func(i int) string { return fmt.Sprintf("data/d=%d//f", i) },
		"mixed":      func(i int) string { return fmt.Sprintf("%x%s", random.Uint64(), strings.Repeat("/f", i%500/499)) },
	} {
		keys := []string{"t", "t-beside/f", "u/f"}
		var want []string
		for i := range 10_000 {
			key := "t/" + name(i)
			keys = append(keys, key)
			want = append(want, "s3a://b/"+key)
		}
		slices.Sort(keys)
		slices.Sort(want)
		requests := 0
		spans := 0
		s := fake(t, nil, func(w http.ResponseWriter, r *http.Request) {
			requests++
			if r.URL.Query().Has("start-after") {
				spans++
			}
			listKeys(w, keys, r.URL.Query())
		})
		files, err := fileio.List(t.Context(), s, "s3a://b/t", none)
		require.NoError(t, err)
		require.True(t, slices.EqualFunc(want, files, func(location string, f fileio.Info) bool { return f.Location == location }), shape)
		require.Less(t, requests, 300, shape)
		require.True(t, spans > 0 || shape == "sparse", "%s was listed page after page", shape)
	}
}
