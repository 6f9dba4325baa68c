package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/exec/txn"
	"github.com/sinter/sinter/sqlengine/internal/exec/variables"
	"github.com/sinter/sinter/sqlengine/internal/exec/write"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/memory"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// ErrShutdown is the cause with which a stopping server cancels its statements.
var ErrShutdown = fault.Errorf(fault.ErrShutdown, "the server is shutting down")

var errInterrupted = errors.New("the statement was interrupted")

// A code is how MySQL names a kind of error: by a number, and by a SQLSTATE.
type code struct {
	number int
	state  string
}

// codes gives MySQL's code for each kind of error. The first match counts.
var codes = []struct {
	kind error
	code
}{
	{fault.ErrUnknownOutcome, code{1180, "40003"}},
	{ErrShutdown, code{1053, "08S01"}},
	{errInterrupted, code{1317, "70100"}},
	{accounts.ErrDenied, code{1142, "42000"}},
	{accounts.ErrHidden, code{1044, "42000"}},
	{accounts.ErrNeedsAdmin, code{1227, "42000"}},
	{accounts.ErrExists, code{1396, "HY000"}},
	{accounts.ErrNotFound, code{1396, "HY000"}},
	{accounts.ErrNoGrant, code{1141, "42000"}},
	{fault.ErrAborted, code{1317, "70100"}},
	{fault.ErrConflict, code{1213, "40001"}},
	{fault.ErrDamaged, code{1877, "HY000"}},
	{fault.ErrNoTable, code{1146, "42S02"}},
	{fault.ErrNoNamespace, code{1049, "42000"}},
	{fault.ErrNoColumn, code{1054, "42S22"}},
	{fault.ErrNoProcedure, code{1305, "42000"}},
	{fault.ErrNamespaceExists, code{1007, "HY000"}},
	{fault.ErrTableExists, code{1050, "42S01"}},
	{fault.ErrNotEmpty, code{1010, "HY000"}},
	{fault.ErrRefused, code{1290, "HY000"}},
	{fault.ErrUnsupported, code{1235, "42000"}},
	{fault.ErrInvalid, code{1210, "HY000"}},
	{txn.ErrNoSavepoint, code{1305, "42000"}},
	{txn.ErrInProgress, code{1568, "25001"}},
	{txn.ErrReadOnly, code{1792, "25006"}},
	{memory.ErrExhausted, code{3170, "HY000"}},
	{write.ErrBadFile, code{1083, "42000"}},
	{query.ErrSyntax, code{1064, "42000"}},
	{errNotPrepared, code{1243, "HY000"}},
	{exec.ErrNoVariable, code{1193, "HY000"}},
	{variables.ErrOnlyGlobal, code{1229, "HY000"}},
	{write.ErrValueCount, code{1136, "21S01"}},
	{grammar.ErrTooComplex, code{1436, "HY000"}},
	{value.ErrNull, code{1048, "23000"}},
	{value.ErrOutOfRange, code{1264, "22003"}},
	{value.ErrWrongType, code{1366, "HY000"}},
}

// gmsKinds classifies those errors of go-mysql-server to which it gives no fitting code itself.
var gmsKinds = []struct {
	is   func(error) bool
	kind error
}{
	{sql.ErrTableNotFound.Is, fault.ErrNoTable},
	{sql.ErrDatabaseNotFound.Is, fault.ErrNoNamespace},
	{sql.ErrColumnNotFound.Is, fault.ErrNoColumn},
	{sql.ErrTableColumnNotFound.Is, fault.ErrNoColumn},
	{sql.ErrFunctionNotFound.Is, fault.ErrNoProcedure},
	{sql.ErrUnsupportedFeature.Is, fault.ErrUnsupported},
	{sql.ErrUnsupportedSyntax.Is, fault.ErrUnsupported},
	{sql.ErrInvalidArgumentNumber.Is, fault.ErrInvalid},
	{sql.ErrInvalidTimeZone.Is, fault.ErrInvalid},
}

// rootCause returns the reason why a statement failed, of which err may only be a consequence. That
// reason is an interruption, or else a failure that the scope has recorded.
func rootCause(ctx context.Context, scope *tables.Scope, err error) error {
	switch {
	case err == nil, errors.Is(err, fault.ErrUnknownOutcome):
		return err
	case ctx.Err() == nil:
		return cmp.Or(scope.Err(), err)
	case err.Error() == ctx.Err().Error():
		return interruption(ctx)
	default: // The error is kept, since it may say how far the work had come.
		return fmt.Errorf("%w: %w", interruption(ctx), err)
	}
}

// interruption returns the error for a statement whose context has ended.
func interruption(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), ErrShutdown) {
		return ErrShutdown
	}
	return errInterrupted
}

// clientError gives an error its MySQL code and SQLSTATE.
func clientError(err error) error {
	if err == nil {
		return nil
	}
	if coded, ok := errors.AsType[*mysql.SQLError](err); ok {
		return coded
	}
	// go-mysql-server appends a stack trace to a panic in one of its goroutines.
	message, _, _ := strings.Cut(err.Error(), "\ngoroutine ")
	c := codeOf(err)
	return mysql.NewSQLError(c.number, c.state, "%s", message)
}

func codeOf(err error) code {
	if _, ok := errors.AsType[*grammar.SyntaxError](err); ok {
		err = query.ErrSyntax
	}
	if sql.ErrNoDatabaseSelected.Is(err) {
		return code{1046, "3D000"}
	}
	for _, e := range gmsKinds {
		// These tests do not unwrap an error, as errors.Is would.
		for cause := err; cause != nil; cause = errors.Unwrap(cause) {
			if e.is(cause) {
				err = e.kind
			}
		}
	}

	for _, c := range codes {
		if errors.Is(err, c.kind) {
			return c.code
		}
	}
	coded := sql.CastSQLError(err)
	return code{coded.Num, coded.State}
}
