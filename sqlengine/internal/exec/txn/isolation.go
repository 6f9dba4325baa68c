package session

import (
	"cmp"
	"errors"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

const (
	isolationVariable = "transaction_isolation"
	readOnlyVariable  = "transaction_read_only"
	serializable      = "SERIALIZABLE"
)

var errSerializable = unsupported("SERIALIZABLE is not supported: tables share no snapshot; use REPEATABLE READ, with SELECT ... FOR UPDATE")

func (s *Session) variable(name string) string {
	v, _ := s.state.GetSessionVariable(nil, name) // It is one of the engine's own.
	return value.Text(v)
}

// setNext carries out SET TRANSACTION.
func (x *execution) setNext(mode grammar.TransactionMode) error {
	switch {
	case mode.Isolation == serializable:
		return errSerializable
	case x.InTransaction():
		return fault.Errorf(errInTransaction, "SET TRANSACTION is for the next transaction; run COMMIT or ROLLBACK first")
	}
	x.next = grammar.TransactionMode{Isolation: cmp.Or(mode.Isolation, x.next.Isolation), ReadOnly: cmp.Or(mode.ReadOnly, x.next.ReadOnly)}
	return nil
}

// watchTransactionVariables returns a function that acts on what a SET has changed meanwhile.
func (x *execution) watchTransactionVariables() func() error {
	const completion = "completion_type"
	// Older clients know the variables by their second names.
	pairs := [][2]string{{isolationVariable, "tx_isolation"}, {readOnlyVariable, "tx_read_only"}}
	before := map[string]any{}
	for _, name := range []string{pairs[0][0], pairs[0][1], pairs[1][0], pairs[1][1], completion} {
		before[name], _ = x.state.GetSessionVariable(nil, name)
	}
	autocommit := x.Autocommit()
	return func() (err error) {
		for _, pair := range pairs {
			for i, name := range pair {
				if now, _ := x.state.GetSessionVariable(nil, name); now != before[name] {
					err = cmp.Or(err, x.state.SetSessionVariable(x.ctx, pair[1-i], now))
				}
			}
		}
		if x.variable(isolationVariable) == serializable {
			err = errors.Join(errSerializable, x.state.SetSessionVariable(x.ctx, pairs[0][0], before[pairs[0][0]]),
				x.state.SetSessionVariable(x.ctx, pairs[0][1], before[pairs[0][1]]))
		}
		if x.variable(completion) != value.Text(before[completion]) {
			err = errors.Join(unsupported("completion_type is not supported; write COMMIT AND CHAIN"), x.state.SetSessionVariable(x.ctx, completion, before[completion]))
		}
		if !autocommit && x.Autocommit() {
			err = errors.Join(x.commit(), err)
		}
		return err
	}
}

// noteLocks looks for FOR UPDATE and LOCK IN SHARE MODE. Nothing can stop another
// engine from writing, so instead the transaction fails if anyone does.
func (x *execution) noteLocks(node ast.SQLNode) (bool, error) {
	var lock *ast.Lock
	switch n := node.(type) {
	case *ast.Select:
		lock = n.Lock
	case *ast.SetOp:
		if err := ast.Walk(x.noteLocks, n.With, n.OrderBy); err != nil { // Walk leaves these parts out.
			return false, err
		}
		lock = n.Lock
	}
	if lock == nil || lock.Type == "" {
		return true, nil
	}
	if strings.Contains(lock.Type, "skip locked") {
		return false, unsupported("SKIP LOCKED is not supported: rows are never locked, and conflicts are found at COMMIT")
	}
	x.scope.Locking = true
	return true, nil
}
