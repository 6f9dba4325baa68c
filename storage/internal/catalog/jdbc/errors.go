package jdbc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/redact"
)

// A failure is what a driver's error means, whichever database it is from.
type failure int

const (
	other     failure = iota
	broken            // the connection failed, and not the statement
	slow              // the network timed out
	busy              // the statement was rolled back because of another client, and is worth another try
	duplicate         // a key is taken
	noTable
	noDatabase
	badLogin
	untrusted // the server's certificate is not accepted
	denied
	readOnly
	full    // the disk is full
	unfit   // a column cannot hold a value
	longKey // an index cannot hold the columns of a key
)

// advice says what the user can do about a failure.
var advice = map[failure]string{
	broken: "check the host, the port and the TLS options, and that the server runs",
	slow: "check the host and the port, and that nothing keeps the catalog locked, " +
		"or raise connectTimeout or socketTimeout",
	busy:       "another client keeps it locked",
	noTable:    "check the database and schema in the URI",
	noDatabase: "correct the database in the URI, or create it",
	badLogin: "check the user and the password, in the URI or in jdbc.user and jdbc.password, " +
		"and that the server admits them from this host",
	untrusted: "give the certificate of the server's authority (sslrootcert for PostgreSQL, ssl-ca for MySQL), " +
		"and the host name that the server's has",
	denied: "the user needs access to the database, " +
		"and SELECT, INSERT, UPDATE and DELETE on iceberg_tables and iceberg_namespace_properties",
	readOnly: "it is read-only; of a replicated server, give the primary",
	unfit: "Java's columns hold names of 255 characters, and locations and values of 1,000, " +
		"in the database's character set",
	longKey: "the server's indexes are too short for Java's columns; create the two tables yourself, with shorter ones",
}

// A driverError stands for a driver's error. It does not wrap that, whose text may hold secrets.
type driverError struct {
	failure failure
	text    string
}

func (e *driverError) Error() string { return e.text }

// failureOf returns the meaning of an error that explain has made.
func failureOf(err error) failure {
	if e, ok := errors.AsType[*driverError](err); ok {
		return e.failure
	}
	return other
}

// explain turns a driver's error into one that says what failed, and what to do about it.
// verb is "read", "write" or "connect to". It returns nil for nil.
func (d *database) explain(ctx context.Context, verb string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}

	said := redact.Secrets(err.Error(), d.secrets...)
	said = strings.Join(strings.Fields(said), " ")
	e := &driverError{
		failure: d.classify(err),
		text:    fmt.Sprintf("%s the catalog in %s: %s", verb, d.where, said),
	}
	if advice := advice[e.failure]; advice != "" {
		e.text += "; " + advice
	}
	if e.failure == unfit {
		return fault.Errorf(fault.ErrInvalid, "%w", e)
	}
	return e
}

// networkFailure classifies an error that is not a server's answer.
func networkFailure(err error) failure {
	// For sslmode=verify-ca, pgx checks the certificate itself, and returns x509's errors bare.
	if errors.As(err, new(*tls.CertificateVerificationError)) ||
		errors.As(err, new(x509.UnknownAuthorityError)) ||
		errors.As(err, new(x509.CertificateInvalidError)) {
		return untrusted
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return slow
	}
	return broken
}

// orAlike completes the message that a name is taken. In MySQL, it may be a similar name that is taken.
func (d *database) orAlike() string {
	if d.exact == "" {
		return ""
	}
	return ", or one whose name MySQL takes for the same, as it may ignore case, accents and trailing spaces"
}
