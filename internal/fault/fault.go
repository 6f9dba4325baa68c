// Package fault classifies errors without changing their text, so that one
// message can go to a person and one code to their client.
//
// [Errorf] makes an error of a kind, such as [ErrInvalid], and errors.Is tests for it.
package fault

import (
	"errors"
	"fmt"
	"slices"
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
	ErrUnverified      = errors.New("new file failed its verification")
	ErrIncomplete      = errors.New("some of the work failed")
	ErrConflict        = errors.New("conflict with a concurrent change")
	ErrUnknownOutcome  = errors.New("outcome of the commit is unknown")
	ErrAborted         = errors.New("job was aborted")
	ErrShutdown        = errors.New("the process was told to stop")
)

var kinds = []error{
	ErrInvalid, ErrUnsupported, ErrRefused,
	ErrNoNamespace, ErrNoTable, ErrNoColumn, ErrNoProcedure,
	ErrNamespaceExists, ErrTableExists, ErrNotEmpty,
	ErrDamaged, ErrUnverified, ErrIncomplete, ErrConflict, ErrUnknownOutcome, ErrAborted, ErrShutdown,
}

// Kinds names the kinds of an error, for [Restore] in another process.
func Kinds(err error) []string {
	var names []string
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			names = append(names, kind.Error())
		}
	}
	return names
}

// Restore makes an error match the kinds that are named.
func Restore(names []string, err error) error {
	for _, kind := range kinds {
		if slices.Contains(names, kind.Error()) {
			err = &classified{kind: kind, err: err}
		}
	}
	return err
}

// Errorf is fmt.Errorf for an error that also matches kind.
func Errorf(kind error, format string, args ...any) error {
	return &classified{kind: kind, err: fmt.Errorf(format, args...)}
}

// A classified error has the text of err, and matches both err and kind.
type classified struct {
	kind error
	err  error
}

func (e *classified) Error() string   { return e.err.Error() }
func (e *classified) Unwrap() []error { return []error{e.kind, e.err} }

// An OtherTable is an error whose text tells of a table that the caller did not
// name, and which its user may have no right to know of.
type OtherTable struct {
	error
	Namespace, Table string
}

// About marks err as one whose text tells of the given table. See [OtherTable].
func About(namespace, table string, err error) error {
	return &OtherTable{error: err, Namespace: namespace, Table: table}
}

func (e *OtherTable) Unwrap() error { return e.error }

// ForAnyReader returns a job's error in a form that may be stored where every reader of
// the job's table can see it. It replaces an OtherTable, and leaves any other error as it is.
func ForAnyReader(err error) error {
	if _, ok := errors.AsType[*OtherTable](err); !ok {
		return err
	}
	return Errorf(ErrRefused, "another table may use the same files, so the job stopped; "+
		"an administrator who calls the procedure is told which")
}

// Recover turns a panic into an error, and must be deferred. Every goroutine that decodes
// outside bytes needs it, since a panic there would end the whole server.
func Recover(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("internal error: %v", r)
	}
}
