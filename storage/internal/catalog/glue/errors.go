package glue

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/sinter/sinter/internal/redact"
	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
	"github.com/sinter/sinter/storage/internal/stores/awsconfig"
)

// Codes of Glue's errors.
const (
	notFound        = "EntityNotFoundException"
	alreadyExists   = "AlreadyExistsException"
	concurrent      = "ConcurrentModificationException"
	versionMismatch = "VersionMismatchException"
	timedOut        = "OperationTimeoutException"
	noCode          = "UnknownError" // the SDK's code for a reply that is not Glue's
)

// badCredentialCodes are the codes by which AWS says that it does not accept a request's signature.
var badCredentialCodes = []string{
	"UnrecognizedClientException", "InvalidSignatureException", "IncompleteSignatureException",
	"InvalidClientTokenId", "SignatureDoesNotMatch", "ExpiredTokenException", "ExpiredToken",
}

var errNoVersion = errors.New("it gives tables no VersionId, without which commits could overwrite each other")

// code returns the code of an error from Glue, or "".
func code(err error) string {
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		return e.ErrorCode()
	}
	return ""
}

// outdated reports whether an update was refused because the entry is no longer the one that was read.
func outdated(err error) bool {
	return code(err) == concurrent || code(err) == versionMismatch || code(err) == notFound
}

// explain turns the SDK's error for an action, such as "read table db.t", into one
// that says what to do. It returns nil for nil.
func (r *registry) explain(err error, action string) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if errors.Is(err, awsconfig.ErrNoCredentials) {
		// This strips the SDK's wrappers. It stops at our own error, which unwraps to several.
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		return fmt.Errorf("cannot %s in Glue: %w", action, err)
	}
	reason := redact.Secrets(r.reason(err), r.secrets()...)
	return fmt.Errorf("%s could not %s: %s", r.where, action, reason)
}

// explainWrite is explain for a write that nobody will follow up. Unless Glue has
// clearly refused the write, its outcome is unknown.
func (r *registry) explainWrite(err error, change string) error {
	if err == nil || refused(err) {
		return r.explain(err, change)
	}
	return hivetable.Unknown(change, r.explain(err, "confirm it"))
}

// reason says why a request failed, and what to check.
func (r *registry) reason(err error) string {
	const checkEndpoint = "; check " + endpointKey + " and the region"
	checkID := ""
	if r.id != nil {
		checkID = fmt.Sprintf("; check that %s, %q, is the account that owns the catalog", idKey, *r.id)
	}
	said := ""
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		said, _, _ = strings.Cut(e.ErrorCode()+": "+e.ErrorMessage(), "\n")
	}

	code := code(err)
	status := status(err)
	switch {
	case errors.Is(err, errNoVersion):
		return err.Error()
	case slices.Contains(badCredentialCodes, code):
		// The message is left out, since it may quote the signed request.
		return "it does not accept the credentials (" + code + "); " +
			"check the access key, its secret and session token, and this machine's clock"
	case code == "AccessDeniedException", code == "AccessDenied":
		return fmt.Sprintf("permission is denied (%s); allow glue:%s in IAM, and in Lake Formation if that is in use%s",
			said, operation(err), checkID)
	case code == "ThrottlingException", status == http.StatusTooManyRequests:
		return "it kept throttling the request (" + said + "); try again later, or raise the account's quota"
	case code == notFound, code == "InvalidInputException":
		return said + checkID
	case code != "" && code != noCode:
		return said
	case status >= http.StatusInternalServerError:
		return fmt.Sprintf("it answered with HTTP status %d", status)
	case status != 0:
		return fmt.Sprintf("the answer, with HTTP status %d, is not Glue's or is cut short%s", status, checkEndpoint)
	}

	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return fmt.Sprintf("there was no answer (%s)%s", err, checkEndpoint)
}

// operation returns the name of the API call that failed, as an IAM policy would name it.
func operation(err error) string {
	if e, ok := errors.AsType[*smithy.OperationError](err); ok {
		return e.OperationName
	}
	return "*"
}

// secrets returns the credentials that a server may have echoed.
func (r *registry) secrets() []string {
	keys := r.keys.Load()
	if keys == nil {
		return nil
	}
	return []string{keys.SessionToken, keys.SecretAccessKey}
}
