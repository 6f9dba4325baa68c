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

var (
	errBrokenOff = errors.New("the reply broke off")
	errForeign   = errors.New("the reply is not S3's")
)

// S3's error codes, by what they mean.
var (
	transientCodes = []string{
		"SlowDown", "InternalError", "ServiceUnavailable", "RequestTimeout", "IncompleteBody", "BadDigest",
		"OperationAborted", "ConditionalRequestConflict", "Throttling", "ThrottlingException",
		"RequestLimitExceeded", "KMS.ThrottlingException",
	}
	expiredCodes     = []string{"ExpiredToken", "InvalidToken", "InvalidTokenId", "TokenRefreshRequired"}
	wrongRegionCodes = []string{
		"PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException",
		"InvalidRegionName", "InvalidRegion",
	}
)

// A failure is what went wrong with a request. It does not wrap the SDK's error,
// whose text comes from the server and may repeat a secret.
type failure struct {
	status      int    // 0 if there was no reply
	code        string // S3's error code
	region      string // the bucket's region, if the reply names it
	transient   bool   // another attempt may succeed
	unreachable bool   // no trusted HTTP server took the request
	foreign     bool   // the server that answered is not S3
	text        string
}

// failureOf returns the failure in err, or an empty one if there is none.
func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	return &failure{}
}

func (f *failure) Error() string { return f.text }

// Is lets errors.Is recognise a missing key and a denial.
func (f *failure) Is(target error) bool {
	switch f.code {
	case "NoSuchKey":
		return target == fs.ErrNotExist
	case "AccessDenied":
		return target == fs.ErrPermission
	}
	return false
}

// expired reports whether the store says that the session token is no longer good.
func (f *failure) expired() bool { return slices.Contains(expiredCodes, f.code) }

// mayHaveExpired is expired, but allows for the stores that forget a temporary key or just deny it.
func (f *failure) mayHaveExpired() bool {
	return f.expired() || f.status == http.StatusForbidden || f.status == http.StatusUnauthorized
}

// unsupported reports whether the store lacks the operation.
func (f *failure) unsupported() bool {
	return f.code == "NotImplemented" ||
		f.status == http.StatusNotImplemented ||
		f.status == http.StatusMethodNotAllowed
}

func isTransient(code string) bool { return slices.Contains(transientCodes, code) }

func isTransientStatus(status int) bool {
	if status >= 500 {
		return status != http.StatusNotImplemented
	}
	return status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// isForeign reports whether a reply is something like a web page, rather than one of S3's that broke off.
func isForeign(err error) bool {
	if errors.Is(err, errForeign) {
		return true
	}
	syntax, ok := errors.AsType[*xml.SyntaxError](err)
	return ok && !strings.Contains(syntax.Msg, "unexpected EOF")
}

// isUnreachable reports whether a request failed because there is no HTTP server to take it.
func isUnreachable(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return true
	}
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	notHTTP := strings.Contains(err.Error(), "malformed HTTP") // This error has no type.
	return notTLS || notHTTP || errors.Is(err, http.ErrSchemeMismatch)
}

// mayHaveActed reports whether an attempt failed without the store's word that it did nothing.
func mayHaveActed(err error) bool {
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	return !ok || reply.Response.StatusCode/100 != 4
}

// classify takes the SDK's error apart. It returns a failure that has no text yet,
// and what the store or the network said, which may hold a secret.
func classify(err error) (f *failure, said string) {
	f = &failure{}
	said = err.Error()
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response.StatusCode != 0 {
		f.status = reply.Response.StatusCode
		f.region = reply.Response.Header.Get("X-Amz-Bucket-Region")
		said = fmt.Sprint("status ", f.status)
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

	// For a reply without a code, the SDK makes one up from the status.
	madeUpCode := f.status != 0 && f.code == strings.ReplaceAll(http.StatusText(f.status), " ", "")
	f.foreign = isForeign(err) || madeUpCode

	_, garbled := errors.AsType[*smithy.DeserializationError](err)
	brokenOff := errors.Is(err, errBrokenOff) || (garbled && !f.foreign)
	if brokenOff || isTransient(f.code) || isTransientStatus(f.status) {
		f.transient = true
	}
	return f, said
}

// examine turns the SDK's error into a failure whose text says what to do, and holds
// none of the secrets in keys. It also notes whether the endpoint has answered.
func (b *bucket) examine(err error, verb, key string, keys aws.Credentials) *failure {
	f, said := classify(err)
	if f.status != 0 || errors.Is(err, errBrokenOff) {
		b.store.answered.Store(b.endpoint, true)
	}

	if f.code == "NoSuchKey" {
		f.text = object.Missing(b.root + key).Error()
		if b.endpointNamesBucket() {
			f.text += "; s3.endpoint seems to name the bucket, and must not"
		}
		return f
	}

	said = redact.Secrets(said, keys.SecretAccessKey, keys.SessionToken, aws.ToString(b.encryption.key))
	f.text = fmt.Sprintf("cannot %s %s%s: %s (%s)", verb, b.root, key, b.advise(f), said)
	if keys.Source == fromCatalog && f.mayHaveExpired() {
		f.text += "; these are the credentials that the catalog gave for the table"
	}
	return f
}

// endpointNamesBucket reports whether the endpoint looks like the URL of the bucket
// itself. The web consoles of R2 and others show such URLs, and users copy them.
func (b *bucket) endpointNamesBucket() bool {
	inPath := strings.HasSuffix(strings.TrimRight(b.endpoint, "/"), "/"+*b.name)
	inHost := strings.HasPrefix(b.host(), *b.name+".")
	return inPath || inHost
}

// advise says what a failure means, and which setting to check.
func (b *bucket) advise(f *failure) string {
	store := cmp.Or(b.endpoint, "AWS")
	switch {
	case f.unreachable && b.endpoint == "":
		return "AWS cannot be reached; check the network and client.region, or set s3.endpoint for another store"
	case f.unreachable:
		return store + " cannot be reached; check s3.endpoint and s3.path-style-access, " +
			"and AWS_CA_BUNDLE for a private certificate"
	case f.code == "NoSuchBucket", f.code == "InvalidBucketName":
		return fmt.Sprintf("%s has no bucket %q; check its name and s3.endpoint, or create it", store, *b.name)
	case f.region != "" && f.region != b.signingRegion():
		return fmt.Sprintf("the bucket is in the region %s, not %s; set client.region", f.region, b.signingRegion())
	case slices.Contains(wrongRegionCodes, f.code):
		return fmt.Sprintf("the bucket is not in the region %s; set client.region", b.signingRegion())
	case f.expired():
		return "the session token has expired or is not valid; " +
			"give a fresh s3.session-token, or credentials that renew themselves"
	case f.code == "InvalidAccessKeyId", f.status == http.StatusUnauthorized:
		return store + " does not know the access key; check s3.access-key-id and s3.endpoint"
	case f.code == "SignatureDoesNotMatch":
		return "the secret key is not that of the access key; check s3.secret-access-key"
	case f.code == "RequestTimeTooSkewed":
		return "this machine's clock is too far from the store's; set it right"
	case f.code == "AccessDenied":
		return "permission is denied; the credentials need to get, put, delete and list objects there, " +
			"and to list and abort multipart uploads"
	case f.transient && !b.hasAnswered():
		return store + " keeps failing, and has never answered; check s3.endpoint and the network"
	case f.transient:
		return store + " keeps failing; try again later, or raise s3.retry.num-retries"
	case f.foreign:
		return store + " does not answer as S3 does; check s3.endpoint"
	}
	return "the request was refused"
}
