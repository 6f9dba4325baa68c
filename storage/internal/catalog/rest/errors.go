package rest

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
)

// The kinds of error that decide what happens to a request next.
var (
	// errInDoubt says that a request may have had its effect, or may have it yet.
	errInDoubt = errors.New("the request may have been carried out")
	// errRefused says that a commit was answered, but not with success.
	errRefused = errors.New("the server refused the request")
	// errTransient says that the failure may be gone in a moment.
	errTransient = errors.New("the server is out of reach for now")
	// errGarbled says that an answer could not be understood.
	errGarbled = errors.New("the server's answer is not that of an Iceberg REST catalog")
)

const (
	// statusTokenExpired is a status code of the REST catalog protocol's own.
	statusTokenExpired = 419
	// statusClientClosed is the status by which nginx and others say that a request was given up.
	statusClientClosed = 499
)

func isUnauthorized(code int) bool {
	return code == http.StatusUnauthorized || code == statusTokenExpired
}

// A statusError is an answer other than success.
type statusError struct {
	code       int
	exception  string // such as NoSuchTableException
	message    string
	hint       string
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the server answered %d %s", e.code, http.StatusText(e.code)))
	if e.message != "" {
		text += " (" + e.message + ")"
	}
	if e.hint != "" {
		text += "; " + e.hint
	}
	return text
}

// Is gives the error its kind. Only a redirect, a 4xx or "not implemented" says that
// nothing was done. The exceptions are the two 4xx by which a proxy says that it gave
// up waiting, since the server behind it may have gone on.
func (e *statusError) Is(kind error) bool {
	switch e.code {
	case http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusNotImplemented:
		return kind == fault.ErrUnsupported
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return kind == fault.ErrInvalid
	case http.StatusRequestTimeout, statusClientClosed:
		return kind == errInDoubt
	}
	return kind == errInDoubt && e.code >= 500
}

// status returns the status code behind an error, or 0.
func status(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.code
	}
	return 0
}

// aboutName matches the exception for a name that the server does not have. Each server spells it in its own way.
var aboutName = regexp.MustCompile(`(?i)table|namespace|entity`)

// isAbsent reports whether the server said that a table or namespace does not exist.
// The status alone cannot tell: it is also 404 for a table whose metadata file is missing.
func isAbsent(err error) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && e.code == http.StatusNotFound && aboutName.MatchString(e.exception)
}

// isTransient reports whether one more try may fare better, after the given number have failed.
func isTransient(err error, tries int) bool {
	switch status(err) {
	case http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case http.StatusInternalServerError:
		return tries < 3 // A damaged table fails in this way too, and always will.
	}
	return errors.Is(err, errTransient)
}

// statusError reads the error in an answer other than success.
func (c *client) statusError(req *http.Request, resp *http.Response) error {
	const maxBodyBytes = 1 << 20
	var body struct {
		Error   struct{ Message, Type string }
		Message string // where AWS's front ends put it
	}
	// Any other body, such as a proxy's page, is left out.
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxBodyBytes)).Decode(&body)

	message := cmp.Or(body.Error.Message, body.Message)
	e := &statusError{
		code:       resp.StatusCode,
		exception:  body.Error.Type,
		message:    c.auth.safeText(message, req.Header),
		retryAfter: retryAfter(resp.Header),
	}
	switch {
	case isUnauthorized(e.code):
		e.hint = c.auth.hint()
	case e.code == http.StatusForbidden:
		e.hint = "Sinter's account lacks a permission, or the server does not know it: " + c.auth.hint()
	case e.code/100 == 3:
		e.hint = "redirects are not followed, so give the catalog's final URI"
	}
	return e
}

// retryAfter returns the wait that an answer asks for in seconds. It ignores one given as a date.
func retryAfter(header http.Header) time.Duration {
	seconds, _ := strconv.ParseUint(header.Get("Retry-After"), 10, 16)
	return time.Duration(seconds) * time.Second
}

// networkError explains a request that got no whole answer. If it had a connection,
// the server may have received it, so it is in doubt.
func (c *client) networkError(req *http.Request, err error, connected bool) error {
	if cause := req.Context().Err(); cause != nil {
		if connected {
			return fault.Errorf(errInDoubt, "%w", cause)
		}
		return cause
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}

	// Only the text is kept, so that the request's timeout is not mistaken for the end of the caller's context.
	why := c.auth.safeText(err.Error(), req.Header)
	var failure error
	if connected {
		failure = fault.Errorf(errInDoubt, "no answer came from %s: %s", req.URL.Host, why)
	} else {
		failure = fmt.Errorf("cannot reach %s (%s); check the catalog's URI", req.URL.Host, why)
	}
	if isPermanent(err) {
		return failure
	}
	return fault.Errorf(errTransient, "%w", failure)
}

// isPermanent reports whether a failure of the network is not worth another try.
func isPermanent(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return true
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return true
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, http.ErrSchemeMismatch)
}
