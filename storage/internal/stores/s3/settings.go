package s3

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores/awsconfig"
)

// S3's own limits.
const (
	minPartBytes = 5 << 20
	maxPartBytes = 5 << 30
	maxParts     = 10_000
	maxBatch     = 1000
)

// settings are the properties, other than credentials, that the user may set and a catalog may override.
type settings struct {
	endpoint    string
	region      string
	pathStyle   *bool // nil leaves it to the endpoint
	crossRegion bool

	encryption   encryption
	acl          string
	storageClass string
	tags         string // of new objects, encoded as a URL's query
	checksum     bool
	partBytes    int64
	uploaders    int64 // how many parts of one file are sent at once

	batch         int64 // how many keys one request deletes
	deleteEnabled bool
	deleteTags    map[string]string // shared between copies of the settings, so never changed

	retries          int64
	minWait, maxWait int64 // in milliseconds
}

var defaults = settings{
	partBytes:     8 << 20,
	uploaders:     4,
	batch:         maxBatch,
	deleteEnabled: true,
	retries:       10,
	minWait:       50,
	maxWait:       20_000,
}

// encryption has a request's fields for server-side encryption. Each is nil or empty unless it is to be sent.
type encryption struct {
	kind                   types.ServerSideEncryption
	kmsKey                 *string
	algorithm, key, keyMD5 *string // of the customer's own key
}

// with returns the settings as some properties change them.
func (s settings) with(p *props.Set) (settings, error) {
	r := settingsReader{p: p}

	s.region = cmp.Or(p.Get("s3.region", "client.region"), s.region)
	r.endpoint(&s.endpoint)
	if virtual, ok := r.optionalFlag("s3.force-virtual-addressing"); ok {
		s.pathStyle = new(!virtual)
	}
	if paths, ok := r.optionalFlag("s3.path-style-access"); ok {
		s.pathStyle = &paths
	}
	r.flag(&s.crossRegion, "s3.cross-region-access-enabled")

	r.flag(&s.checksum, "s3.checksum-enabled")
	r.encryption(&s.encryption)
	readChoice(&r, &s.acl, "s3.acl", types.ObjectCannedACL("").Values())
	readChoice(&r, &s.storageClass, "s3.write.storage-class", types.StorageClass("").Values())
	if tags := p.Under("s3.write.tags."); len(tags) > 0 {
		s.tags = encodeTags(tags)
	}

	r.flag(&s.deleteEnabled, "s3.delete-enabled")
	deleteTags := map[string]string{}
	maps.Copy(deleteTags, s.deleteTags)
	maps.Copy(deleteTags, p.Under("s3.delete.tags."))
	s.deleteTags = deleteTags

	const hour = int64(time.Hour / time.Millisecond)
	r.number(&s.partBytes, "s3.multipart.part-size-bytes", minPartBytes, maxPartBytes)
	r.number(&s.uploaders, "s3.multipart.num-threads", 1, 1024)
	r.number(&s.batch, "s3.delete.batch-size", 1, maxBatch)
	r.number(&s.retries, "s3.retry.num-retries", 0, 1000)
	r.number(&s.minWait, "s3.retry.min-wait-ms", 1, hour)
	r.number(&s.maxWait, "s3.retry.max-wait-ms", 1, hour)
	return s, r.err
}

// encodeTags returns tags in the form of the header X-Amz-Tagging.
func encodeTags(tags map[string]string) string {
	query := url.Values{}
	for name, value := range tags {
		query.Set(name, value)
	}
	return strings.ReplaceAll(query.Encode(), "+", "%20")
}

// A settingsReader parses properties into settings, and gathers all that is wrong
// with them. Its methods leave a setting as it is if the property is not set.
type settingsReader struct {
	p   *props.Set
	err error
}

func (r *settingsReader) refuse(format string, args ...any) {
	r.err = errors.Join(r.err, fault.Errorf(fault.ErrInvalid, format, args...))
}

func (r *settingsReader) flag(into *bool, key string) {
	if value, ok := r.optionalFlag(key); ok {
		*into = value
	}
}

func (r *settingsReader) optionalFlag(key string) (value, ok bool) {
	text := strings.ToLower(r.p.Get(key))
	if text == "" {
		return false, false
	}
	if text != "true" && text != "false" {
		r.refuse("%s is %q; give true or false", key, text)
	}
	return text == "true", true
}

func (r *settingsReader) number(into *int64, key string, least, most int64) {
	text := r.p.Get(key)
	if text == "" {
		return
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		r.refuse("%s is %q; give a number from %d to %d", key, text, least, most)
	}
	*into = n
}

func readChoice[T ~string](r *settingsReader, into *string, key string, choices []T) {
	text := r.p.Get(key)
	if text == "" {
		return
	}
	if !slices.Contains(choices, T(text)) {
		r.refuse("%s is %q; give one of %v", key, text, choices)
	}
	*into = text
}

func (r *settingsReader) endpoint(into *string) {
	text := r.p.Get("s3.endpoint")
	if text == "" {
		return
	}
	if err := checkEndpoint("s3.endpoint", text); err != nil {
		r.err = errors.Join(r.err, err)
	}
	*into = text
}

// checkEndpoint refuses an endpoint that is not a plain HTTP URL. The error names
// its source and does not repeat it, because it may hold a password.
func checkEndpoint(source, endpoint string) error {
	if awsconfig.IsPlainURL(endpoint) {
		return nil
	}
	return fault.Errorf(fault.ErrInvalid, "%s is not a plain URL; write https://HOST or http://HOST:PORT", source)
}

func (r *settingsReader) encryption(into *encryption) {
	kind := strings.ToLower(r.p.Get("s3.sse.type"))
	key := r.p.Get("s3.sse.key")
	digest := r.p.Get("s3.sse.md5")

	strayKey := key != "" && !slices.Contains([]string{"kms", "dsse-kms", "custom"}, kind)
	strayDigest := digest != "" && kind != "custom"
	if strayKey || strayDigest {
		r.refuse("s3.sse.key needs s3.sse.type to be kms, dsse-kms or custom, and s3.sse.md5 needs custom")
	}

	switch kind {
	case "":
	case "none":
		*into = encryption{}
	case "s3":
		*into = encryption{kind: types.ServerSideEncryptionAes256}
	case "kms":
		*into = encryption{kind: types.ServerSideEncryptionAwsKms, kmsKey: optional(key)}
	case "dsse-kms":
		*into = encryption{kind: types.ServerSideEncryptionAwsKmsDsse, kmsKey: optional(key)}
	case "custom":
		raw, err := base64.StdEncoding.DecodeString(key)
		if err != nil || len(raw) != 32 {
			r.refuse("with s3.sse.type custom, s3.sse.key must be 32 bytes in base64")
		}
		if digest == "" {
			sum := md5.Sum(raw)
			digest = base64.StdEncoding.EncodeToString(sum[:])
		}
		*into = encryption{algorithm: new("AES256"), key: &key, keyMD5: &digest}
	default:
		r.refuse("s3.sse.type is %q; give none, s3, kms, dsse-kms or custom", kind)
	}
}

// optional returns nil for "", so that the SDK leaves the field out of the request.
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
