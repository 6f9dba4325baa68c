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
	other  failure = iota
	broken         // the connection, and not the statement
	slow
	busy // rolled back because of a rival, and worth another try
	duplicate
	noTable
	noDatabase
	badLogin
	untrusted
	denied
	readOnly
	full
	unfit // a value that the column cannot hold
	longKey
)

var advice = map[failure]string{
	broken:     "check the host, the port and the TLS options, and that the server runs",
	slow:       "check the host and the port, and that nothing keeps the catalog locked, or raise connectTimeout or socketTimeout",
	busy:       "another client keeps it locked",
	noTable:    "check the database and schema in the URI",
	noDatabase: "correct the database in the URI, or create it",
	badLogin:   "check the user and the password, in the URI or in jdbc.user and jdbc.password, and that the server admits them from this host",
	untrusted:  "give the certificate of the server's authority (sslrootcert for PostgreSQL, ssl-ca for MySQL), and the host name that the server's has",
	denied:     "the user needs access to the database, and SELECT, INSERT, UPDATE and DELETE on iceberg_tables and iceberg_namespace_properties",
	readOnly:   "it is read-only; of a replicated server, give the primary",
	unfit:      "Java's columns hold names of 255 characters, and locations and values of 1,000, in the database's character set",
	longKey:    "the server's indexes are too short for Java's columns; create the two tables yourself, with shorter ones",
}

// A driverError has only the text of its cause, which may hold secrets.
type driverError struct {
	failure failure
	text    string
}

func (e *driverError) Error() string { return e.text }

func failureOf(err error) failure {
	if e, ok := errors.AsType[*driverError](err); ok {
		return e.failure
	}
	return other
}

// explain says what an error of the driver's means, and what to do about it.
func (d *database) explain(ctx context.Context, doing string, err error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	said := redact.Secrets(err.Error(), d.secrets...)
	e := &driverError{failure: d.classify(err), text: strings.Join(strings.Fields(said), " ")}
	e.text = fmt.Sprintf("%s the catalog in %s: %s", doing, d.where, e.text)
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
	// pgx makes the check of verify-ca itself, and does not wrap its errors.
	if errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(x509.UnknownAuthorityError)) || errors.As(err, new(x509.CertificateInvalidError)) {
		return untrusted
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return slow
	}
	return broken
}

// orAlike completes the message that a name is taken.
func (d *database) orAlike() string {
	if d.exact == "" {
		return ""
	}
	return ", or one whose name MySQL takes for the same, as it may ignore case, accents and trailing spaces"
}
