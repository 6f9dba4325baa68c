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
)

// S3's own limits.
const (
	minPartBytes, maxPartBytes = 5 << 20, 5 << 30
	maxParts                   = 10_000
	maxBatch                   = 1000
)

// settings are the properties, other than credentials, that a catalog may grant as well as a user give.
type settings struct {
	endpoint, region string
	pathStyle        *bool // nil leaves it to the endpoint
	crossRegion      bool

	encryption        encryption
	acl, storageClass string
	tags              string // as a URL's query
	checksum          bool
	partBytes         int64
	uploaders         int64 // the parts of one file that are under way
	batch             int64

	deleteEnabled bool
	deleteTags    map[string]string // shared between copies, so never changed

	retries          int64
	minWait, maxWait int64 // in milliseconds
}

var defaults = settings{partBytes: 8 << 20, uploaders: 4, batch: maxBatch, deleteEnabled: true, retries: 10, minWait: 50, maxWait: 20_000}

// encryption has the fields of a request, each nil or empty unless it is to be sent.
type encryption struct {
	kind                   types.ServerSideEncryption
	kmsKey                 *string
	algorithm, key, keyMD5 *string // of the customer's own key
}

// with returns the settings as some properties change them.
func (s settings) with(p *props.Set) (settings, error) {
	r := reader{p: p}
	s.region = cmp.Or(p.Get("s3.region", "client.region"), s.region)
	r.endpoint(&s.endpoint)
	if virtual := r.flag("s3.force-virtual-addressing"); virtual != nil {
		s.pathStyle = new(!*virtual)
	}
	s.pathStyle = cmp.Or(r.flag("s3.path-style-access"), s.pathStyle)
	s.crossRegion = *cmp.Or(r.flag("s3.cross-region-access-enabled"), &s.crossRegion)
	s.checksum = *cmp.Or(r.flag("s3.checksum-enabled"), &s.checksum)
	r.encryption(&s.encryption)
	choose(&r, &s.acl, "s3.acl", types.ObjectCannedACL("").Values())
	choose(&r, &s.storageClass, "s3.write.storage-class", types.StorageClass("").Values())
	if tags := p.Under("s3.write.tags."); len(tags) > 0 {
		query := url.Values{}
		for name, value := range tags {
			query.Set(name, value)
		}
		s.tags = strings.ReplaceAll(query.Encode(), "+", "%20")
	}
	s.deleteEnabled = *cmp.Or(r.flag("s3.delete-enabled"), &s.deleteEnabled)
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

// A reader gathers what is wrong with the properties.
type reader struct {
	p   *props.Set
	err error
}

func (r *reader) refuse(format string, args ...any) {
	r.err = errors.Join(r.err, fault.Errorf(fault.ErrInvalid, format, args...))
}

func (r *reader) flag(key string) *bool {
	text := strings.ToLower(r.p.Get(key))
	if text == "" {
		return nil
	}
	if text != "true" && text != "false" {
		r.refuse("%s is %q; give true or false", key, text)
	}
	return new(text == "true")
}

func (r *reader) number(into *int64, key string, least, most int64) {
	if text := r.p.Get(key); text != "" {
		n, err := strconv.ParseInt(text, 10, 64)
		*into = n
		if err != nil || n < least || n > most {
			r.refuse("%s is %q; give a number from %d to %d", key, text, least, most)
		}
	}
}

func choose[T ~string](r *reader, into *string, key string, choices []T) {
	if text := r.p.Get(key); text != "" {
		*into = text
		if !slices.Contains(choices, T(text)) {
			r.refuse("%s is %q; give one of %v", key, text, choices)
		}
	}
}

func (r *reader) endpoint(into *string) {
	if text := r.p.Get("s3.endpoint"); text != "" {
		*into = text
		r.err = errors.Join(r.err, checkEndpoint("s3.endpoint", text))
	}
}

// checkEndpoint does not repeat a wrong one, which may hold a password.
func checkEndpoint(what, endpoint string) error {
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return fault.Errorf(fault.ErrInvalid, "%s is not a plain URL; write https://HOST or http://HOST:PORT", what)
	}
	return nil
}

func (r *reader) encryption(into *encryption) {
	kind := strings.ToLower(r.p.Get("s3.sse.type"))
	key := r.p.Get("s3.sse.key")
	digest := r.p.Get("s3.sse.md5")
	if key != "" && !slices.Contains([]string{"kms", "dsse-kms", "custom"}, kind) || digest != "" && kind != "custom" {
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
		sum := md5.Sum(raw)
		*into = encryption{algorithm: new("AES256"), key: &key, keyMD5: new(cmp.Or(digest, base64.StdEncoding.EncodeToString(sum[:])))}
	default:
		r.refuse("s3.sse.type is %q; give none, s3, kms, dsse-kms or custom", kind)
	}
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
