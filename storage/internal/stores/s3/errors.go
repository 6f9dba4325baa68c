package s3

import (
	"cmp"
	"crypto/tls"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sinter/sinter/internal/redact"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

// A failure is what went wrong with a request. It does not wrap the SDK's error,
// whose text is the server's and may repeat a secret.
type failure struct {
	status       int // 0 without a reply
	code, region string
	transient    bool
	unreachable  bool
	foreign      bool // what answered is not S3
	text         string
}

func (f *failure) Error() string { return f.text }

func (f *failure) Is(target error) bool {
	return target == fs.ErrNotExist && f.code == "NoSuchKey" || target == fs.ErrPermission && f.code == "AccessDenied"
}

func (f *failure) expired() bool {
	return slices.Contains([]string{"ExpiredToken", "InvalidToken", "InvalidTokenId", "TokenRefreshRequired"}, f.code)
}

// mayHaveExpired allows for the stores that forget a temporary key, or just deny it.
func (f *failure) mayHaveExpired() bool {
	return f.expired() || f.status == http.StatusForbidden || f.status == http.StatusUnauthorized
}

// failed returns the failure in err, or an empty one.
func failed(err error) *failure {
	f, _ := errors.AsType[*failure](err)
	return cmp.Or(f, &failure{})
}

func isTransient(code string) bool {
	return slices.Contains([]string{
		"SlowDown", "InternalError", "ServiceUnavailable", "RequestTimeout", "IncompleteBody", "BadDigest", "OperationAborted",
		"ConditionalRequestConflict", "Throttling", "ThrottlingException", "RequestLimitExceeded", "KMS.ThrottlingException",
	}, code)
}

var (
	errBrokenOff = errors.New("the reply broke off")
	errForeign   = errors.New("the reply is not S3's")
)

// isForeign tells a reply such as a web page from one of S3's that broke off.
func isForeign(err error) bool {
	syntax, ok := errors.AsType[*xml.SyntaxError](err)
	return ok && !strings.Contains(syntax.Msg, "unexpected EOF") || errors.Is(err, errForeign)
}

// isUnreachable reports whether a request failed because there is no HTTP server to take it.
func isUnreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect") || notTLS || errors.Is(err, http.ErrSchemeMismatch) ||
		strings.Contains(err.Error(), "malformed HTTP") // It has no type.
}

func (b *bucket) examine(err error, verb, key string, keys aws.Credentials) *failure {
	f := &failure{}
	said := err.Error()
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response.StatusCode != 0 {
		f.status = reply.Response.StatusCode
		f.region = reply.Response.Header.Get("X-Amz-Bucket-Region")
		said = fmt.Sprint("status ", f.status)
	}
	if f.status != 0 || errors.Is(err, errBrokenOff) {
		b.store.answered.Store(b.endpoint, true)
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		f.code = api.ErrorCode()
		said = strings.TrimSuffix(f.code+": "+api.ErrorMessage(), ": ")
	}
	if send, ok := errors.AsType[*url.Error](err); ok {
		said = send.Err.Error()
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		f.transient = !untrusted
		f.unreachable = untrusted || isUnreachable(err)
	}
	_, garbled := errors.AsType[*smithy.DeserializationError](err)
	// The SDK makes up a code from the status for a reply that has none.
	f.foreign = isForeign(err) || f.status != 0 && f.code == strings.ReplaceAll(http.StatusText(f.status), " ", "")
	f.transient = f.transient || isTransient(f.code) || errors.Is(err, errBrokenOff) || garbled && !f.foreign ||
		f.status == http.StatusTooManyRequests || f.status == http.StatusRequestTimeout || f.status >= 500 && f.status != http.StatusNotImplemented
	if f.code == "NoSuchKey" {
		f.text = object.Missing(b.root + key).Error()
		if b.endpointNamesBucket() {
			f.text += "; s3.endpoint seems to name the bucket, and must not"
		}
		return f
	}
	said = redact.Secrets(said, keys.SecretAccessKey, keys.SessionToken, aws.ToString(b.encryption.key))
	f.text = fmt.Sprintf("cannot %s %s%s: %s (%s)", verb, b.root, key, b.advise(f), said)
	if keys.Source == vended && f.mayHaveExpired() {
		f.text += "; these are the credentials that the catalog gave for the table"
	}
	return f
}

// endpointNamesBucket knows the URLs that the consoles of R2 and others show for a bucket.
func (b *bucket) endpointNamesBucket() bool {
	return strings.HasSuffix(strings.TrimRight(b.endpoint, "/"), "/"+*b.name) || strings.HasPrefix(b.host(), *b.name+".")
}

// advise says which setting is to blame.
func (b *bucket) advise(f *failure) string {
	store := cmp.Or(b.endpoint, "AWS")
	switch {
	case f.unreachable && b.endpoint == "":
		return "AWS cannot be reached; check the network and client.region, or set s3.endpoint for another store"
	case f.unreachable:
		return fmt.Sprintf("%s cannot be reached; check s3.endpoint and s3.path-style-access, and AWS_CA_BUNDLE for a private certificate", store)
	case f.code == "NoSuchBucket", f.code == "InvalidBucketName":
		return fmt.Sprintf("%s has no bucket %q; check its name and s3.endpoint, or create it", store, *b.name)
	case f.region != "" && f.region != b.signingRegion():
		return fmt.Sprintf("the bucket is in the region %s, not %s; set client.region", f.region, b.signingRegion())
	case slices.Contains([]string{"PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "InvalidRegionName", "InvalidRegion"}, f.code):
		return fmt.Sprintf("the bucket is not in the region %s; set client.region", b.signingRegion())
	case f.expired():
		return "the session token has expired or is not valid; give a fresh s3.session-token, or credentials that renew themselves"
	case f.code == "InvalidAccessKeyId", f.status == http.StatusUnauthorized:
		return store + " does not know the access key; check s3.access-key-id and s3.endpoint"
	case f.code == "SignatureDoesNotMatch":
		return "the secret key is not that of the access key; check s3.secret-access-key"
	case f.code == "RequestTimeTooSkewed":
		return "this machine's clock is too far from the store's; set it right"
	case f.code == "AccessDenied":
		return "permission is denied; the credentials need to get, put, delete and list objects there, and to list and abort multipart uploads"
	case f.transient && !b.hasAnswered():
		return store + " keeps failing, and has never answered; check s3.endpoint and the network"
	case f.transient:
		return store + " keeps failing; try again later, or raise s3.retry.num-retries"
	case f.foreign:
		return store + " does not answer as S3 does; check s3.endpoint"
	}
	return "the request was refused"
}

// mayHaveActed reports whether an attempt failed without the store's word that it did nothing.
func mayHaveActed(err error) bool {
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	return !ok || reply.Response.StatusCode/100 != 4
}
