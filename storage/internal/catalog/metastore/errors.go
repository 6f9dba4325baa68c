package metastore

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
)

const onlyPlain = "Kerberos (SASL), TLS and Thrift over HTTP are not supported"

// is reports whether err is, or wraps, an error of type E.
func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// answered reports whether an error is a whole reply from the server, rather than a
// failure of the connection or of decoding.
func answered(err error) bool {
	if e, ok := errors.AsType[thrift.TApplicationException](err); ok {
		switch e.TypeId() {
		case thrift.UNKNOWN_METHOD, thrift.INTERNAL_ERROR, thrift.MISSING_RESULT:
			return true
		}
		return false
	}
	// "Compiled" exceptions are those that the metastore's interface declares.
	e, ok := errors.AsType[thrift.TException](err)
	return ok && e.TExceptionType() == thrift.TExceptionTypeCompiled
}

// unknownMethod reports whether the server's version lacks the call.
func unknownMethod(err error) bool {
	e, ok := errors.AsType[thrift.TApplicationException](err)
	return ok && e.TypeId() == thrift.UNKNOWN_METHOD
}

// absent reports whether the server said that a table or database does not exist.
func absent(err error) bool {
	return is[*hms.NoSuchObjectException](err) || is[*hms.UnknownDBException](err)
}

// An exception is one of the errors that the metastore's interface declares.
type exception interface {
	error
	GetMessage() string
}

// message returns what the server said, on one line and without its stack trace.
func message(err error) string {
	text := err.Error()
	if e, ok := errors.AsType[exception](err); ok {
		text = e.GetMessage()
	}
	text, _, _ = strings.Cut(text, "\n\tat ")
	return strings.Join(strings.Fields(text), " ")
}

// says reports whether the server's answer has one of the phrases. Many of its errors differ only in their text.
func says(err error, phrases ...string) bool {
	if !answered(err) {
		return false
	}
	text := message(err)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// denied reports whether the server said that our user lacks a permission.
func denied(err error) bool {
	return says(err, "AccessControlException", "AuthorizationException", "Permission denied", "not permitted")
}

// conditionFailed reports whether an alteration was refused because its condition did not hold.
func conditionFailed(err error) bool { return says(err, "The table has been modified") }

// refused reports whether a write will change nothing from now on.
//
// It may have changed something already: the server's listeners can fail after the change
// is made, and the server repeats a request after trouble with its own database. So of
// these errors, only errUnsent spares the caller a look at the table.
func refused(err error) bool {
	return errors.Is(err, errUnsent) ||
		unknownMethod(err) ||
		absent(err) ||
		denied(err) ||
		says(err, "No FileSystem for scheme") ||
		is[*hms.InvalidOperationException](err) ||
		is[*hms.InvalidObjectException](err) ||
		is[*hms.AlreadyExistsException](err)
}

// explain turns the error of an action, such as "read table db.t", into one that says
// what to do. It returns nil for nil.
func (r *registry) explain(err error, action string) error {
	switch {
	case err == nil:
		return nil
	case !answered(err):
		return fmt.Errorf("%s: %w", action, err)
	case denied(err):
		return fmt.Errorf("the Hive Metastore does not let user %q %s (%s); "+
			"grant that, or name another user in HADOOP_USER_NAME", r.pool.user, action, message(err))
	case says(err, "types incompatible with the existing columns"):
		return fmt.Errorf("the Hive Metastore refuses to %s, because it compares columns by position (%s); "+
			"set hive.metastore.disallow.incompatible.col.type.changes=false there", action, message(err))
	}
	return fmt.Errorf("the Hive Metastore could not %s: %s", action, message(err))
}

// explainWrite is explain for a write that nobody will follow up. Unless the server has
// refused the write, its outcome is unknown.
func (r *registry) explainWrite(err error, change string) error {
	if err == nil || refused(err) {
		return r.explain(err, change)
	}
	return hivetable.Unknown(change, errors.New(message(err)))
}
