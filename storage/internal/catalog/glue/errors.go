package glue

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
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
	noCode          = "UnknownError" // the SDK's, for a reply that is not Glue's
)

var errNoVersion = errors.New("it gives tables no VersionId, without which commits could overwrite each other")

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

// explain words the error of an action such as "read table db.t", and says what to do.
func (r *registry) explain(err error, action string) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if errors.Is(err, awsconfig.ErrNoCredentials) {
		for errors.Unwrap(err) != nil { // Only the SDK's own wrappers unwrap to one error.
			err = errors.Unwrap(err)
		}
		return fmt.Errorf("cannot %s in Glue: %w", action, err)
	}
	return fmt.Errorf("%s could not %s: %s", r.where, action, redact.Secrets(r.reason(err), r.secrets()...))
}

func (r *registry) reason(err error) string {
	const checkEndpoint = "; check " + endpointKey + " and the region"
	var said, checkID string
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		said, _, _ = strings.Cut(e.ErrorCode()+": "+e.ErrorMessage(), "\n")
	}
	if r.id != nil {
		checkID = fmt.Sprintf("; check that %s, %q, is the account that owns the catalog", idKey, *r.id)
	}
	switch code, status := code(err), status(err); {
	case errors.Is(err, errNoVersion):
		return err.Error()
	case code == "UnrecognizedClientException", code == "InvalidSignatureException", code == "IncompleteSignatureException",
		code == "InvalidClientTokenId", code == "SignatureDoesNotMatch", code == "ExpiredTokenException", code == "ExpiredToken":
		// The message may quote the signed request.
		return "it does not accept the credentials (" + code + "); check the access key, its secret and session token, and this machine's clock"
	case code == "AccessDeniedException", code == "AccessDenied":
		return fmt.Sprintf("permission is denied (%s); allow glue:%s in IAM, and in Lake Formation if that is in use%s", said, operation(err), checkID)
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

// outcome is explain for a write that nobody will follow up.
func (r *registry) outcome(err error, change string) error {
	if err == nil || refused(err) {
		return r.explain(err, change)
	}
	return hivetable.Unknown(change, r.explain(err, "confirm it"))
}
