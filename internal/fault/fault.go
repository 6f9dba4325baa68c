// Package fault classifies errors without changing their text, so that one
// message can go to a person and one code to their client.
package fault

import (
	"errors"
	"fmt"
)

// The kinds of error. Test for them with errors.Is.
var (
	ErrInvalid         = errors.New("invalid argument")
	ErrUnsupported     = errors.New("not supported")
	ErrRefused         = errors.New("refused by a safety guard")
	ErrNoNamespace     = errors.New("no such database")
	ErrNoTable         = errors.New("no such table")
	ErrNoColumn        = errors.New("no such column")
	ErrNoProcedure     = errors.New("no such procedure")
	ErrNamespaceExists = errors.New("database exists")
	ErrTableExists     = errors.New("table exists")
	ErrNotEmpty        = errors.New("database is not empty")
	ErrDamaged         = errors.New("damaged file")
	ErrConflict        = errors.New("conflict with a concurrent change")
	ErrUnknownOutcome  = errors.New("outcome of the commit is unknown")
)

// Errorf is fmt.Errorf for an error that also matches kind.
func Errorf(kind error, format string, args ...any) error {
	return &classified{kind: kind, err: fmt.Errorf(format, args...)}
}

type classified struct{ kind, err error }

func (e *classified) Error() string   { return e.err.Error() }
func (e *classified) Unwrap() []error { return []error{e.kind, e.err} }

// Recover, deferred, turns a panic into an error. Every goroutine that decodes
// outside bytes needs it, since a panic there would end the whole server.
func Recover(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("internal error: %v", r)
	}
}
