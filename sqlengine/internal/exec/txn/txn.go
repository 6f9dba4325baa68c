package session

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

var (
	errNoSavepoint   = errors.New("no such savepoint")
	errInTransaction = errors.New("a transaction is in progress")
	errReadOnly      = errors.New("the transaction is read-only")
)

// A transaction lasts from BEGIN or, with autocommit off, from the first use of a table.
type transaction struct {
	tables.Transaction
	begun      bool // by BEGIN
	readOnly   bool
	savepoints []savepoint
}

type savepoint struct {
	name string
	at   storage.Savepoint
}

// InTransaction reports whether a transaction is open.
func (s *Session) InTransaction() bool {
	return s.txn != nil && (s.txn.begun || s.txn.Touched() || len(s.txn.savepoints) > 0)
}

// HasWrites reports whether ending the session would roll changes back.
func (s *Session) HasWrites() bool { return s.txn != nil && s.txn.Writes != nil }

func (s *Session) newTransaction() *transaction {
	txn := &transaction{readOnly: s.isReadOnly()}
	txn.Repeatable = !strings.HasPrefix(cmp.Or(s.next.Isolation, s.variable(isolationVariable)), "READ-")
	return txn
}

func (s *Session) isReadOnly() bool {
	switch {
	case s.txn != nil:
		return s.txn.readOnly
	case s.next.ReadOnly != nil:
		return *s.next.ReadOnly
	default:
		return s.isOn(readOnlyVariable)
	}
}

// transact runs a statement in the session's transaction, if it has or needs one.
func (x *execution) transact(stmt grammar.Statement, params []any) (Outcome, error) {
	if x.txn == nil && !x.Autocommit() {
		x.txn = x.newTransaction()
	}
	txn := x.txn
	if txn == nil {
		return x.run(stmt, params)
	}
	x.scope.Transaction = &txn.Transaction
	defer x.tidy()
	outcome, err := x.run(stmt, params)
	if err == nil || x.txn != txn {
		return outcome, err
	}
	if err = cmp.Or(x.scope.TakeErr(), err); errors.Is(err, fs.ErrNotExist) {
		if name, ok := txn.Outlived(x.ctx, x.engine.catalog); ok {
			err = fault.Errorf(fault.ErrConflict, "the snapshot of %s that this transaction reads has expired", name)
		}
	}
	if errors.Is(err, fault.ErrConflict) { // Clients take its code to mean a rollback.
		x.scope.Reset()
		x.rollback()
		return outcome, rolledBack(err)
	}
	return outcome, err
}

// tidy forgets what a statement began in vain.
func (s *Session) tidy() {
	if s.HasWrites() && s.txn.Writes.Empty() {
		s.txn.Writes = nil
	}
	if s.InTransaction() {
		s.next = grammar.TransactionMode{}
	} else {
		s.txn = nil
	}
}

func rolledBack(err error) error {
	if errors.Is(err, fault.ErrConflict) {
		return fmt.Errorf("%w; the transaction was rolled back, and can be run again", err)
	}
	return fmt.Errorf("%w; the transaction was rolled back", err)
}

func (s *Session) rollback() {
	if s.HasWrites() {
		s.txn.Writes.Rollback()
	}
	s.txn = nil
}

// commit ends the transaction, if there is one, whether or not it succeeds.
func (x *execution) commit() error {
	txn := x.txn
	if txn == nil {
		return nil
	}
	x.txn = nil
	x.scope.Transaction = nil
	x.scope.Reset()
	if txn.Writes == nil {
		return nil
	}
	err := txn.Writes.Commit(x.ctx)
	if err != nil && !errors.Is(err, fault.ErrUnknownOutcome) {
		return rolledBack(err)
	}
	return err
}

func (x *execution) checkReadWrite() error {
	if x.isReadOnly() {
		return fault.Errorf(errReadOnly, "a READ ONLY transaction cannot change anything")
	}
	return nil
}

// commitImplicitly comes before DDL and maintenance, which cannot be rolled back.
// As in MySQL, it commits the open transaction.
func (x *execution) commitImplicitly() error {
	if err := x.checkReadWrite(); err != nil {
		return err
	}
	return x.commit()
}

// callAside runs a procedure. A client expects its transaction to outlast a
// CALL, so that is set aside, and then sees what the procedure did.
func (x *execution) callAside(n *grammar.Call) error {
	txn := x.txn
	if txn == nil || n.Explain {
		return x.call(n)
	}
	if err := x.checkReadWrite(); err != nil {
		return err
	}
	if x.HasWrites() {
		return fault.Errorf(errInTransaction, "a procedure commits by itself, so it cannot run in a transaction that has writes; run COMMIT or ROLLBACK first")
	}
	x.txn = nil
	x.scope.Transaction = nil
	defer func() { x.txn = txn }()
	txn.Unpin()
	return x.call(n)
}

// write commits the batch that fill makes, or adds it to the transaction.
func (x *execution) write(table *storage.Table, fill func(*storage.Batch) error) error {
	newBatch := table.NewBatch
	if x.txn != nil {
		writes, err := x.txn.Write(table)
		if err != nil {
			return err
		}
		newBatch = writes.NewBatch
	}
	batch := newBatch()
	defer batch.Abort()
	if err := cmp.Or(fill(batch), x.ctx.Err()); err != nil {
		return err
	}
	return batch.Commit(x.ctx)
}

func (x *execution) control(n *grammar.Transaction) error {
	switch n.Verb {
	case grammar.Begin:
		return x.start(n)
	case grammar.Commit, grammar.Rollback:
		return x.end(n)
	case grammar.SetTransaction:
		return x.setNext(n.Mode)
	case grammar.LockTables:
		x.warn(levelWarning, "no lock was taken: Iceberg tables have none; to be safe from other writers, use a transaction")
		x.locked = true
		return x.commit()
	case grammar.UnlockTables:
		if !x.locked {
			return nil
		}
		x.locked = false
		return x.commit()
	case grammar.ToggleKeys:
		x.warn(levelNote, "Iceberg tables have no keys to disable or enable")
		return x.commit()
	default:
		return x.savepoint(n)
	}
}

func (x *execution) start(n *grammar.Transaction) error {
	if err := x.commit(); err != nil {
		return err
	}
	x.next.ReadOnly = cmp.Or(n.Mode.ReadOnly, x.next.ReadOnly)
	x.txn = x.newTransaction()
	x.txn.begun, x.next = true, grammar.TransactionMode{}
	if n.Snapshot {
		x.warn(levelWarning, "each table's snapshot is taken when the transaction first reads it")
	}
	return nil
}

func (x *execution) end(n *grammar.Transaction) error {
	ended := cmp.Or(x.txn, x.newTransaction())
	if n.Verb == grammar.Rollback {
		x.rollback()
	} else if err := x.commit(); err != nil {
		return err
	}
	if n.Chain {
		x.txn = &transaction{begun: true, readOnly: ended.readOnly}
		x.txn.Repeatable = ended.Repeatable
	}
	return nil
}

func (x *execution) savepoint(n *grammar.Transaction) error {
	txn := cmp.Or(x.txn, &transaction{}) // Under autocommit a savepoint ends with its statement.
	i := slices.IndexFunc(txn.savepoints, func(s savepoint) bool { return strings.EqualFold(s.name, n.Name) })
	switch {
	case n.Verb == grammar.Savepoint:
		if i >= 0 {
			txn.savepoints = slices.Delete(txn.savepoints, i, i+1)
		}
		s := savepoint{name: n.Name}
		if txn.Writes != nil {
			s.at = txn.Writes.Savepoint()
		}
		txn.savepoints = append(txn.savepoints, s)
	case i < 0:
		return fault.Errorf(errNoSavepoint, "SAVEPOINT %s does not exist", n.Name)
	case n.Verb == grammar.ReleaseSavepoint:
		txn.savepoints = txn.savepoints[:i]
	default:
		txn.savepoints = txn.savepoints[:i+1]
		if txn.Writes != nil {
			txn.Writes.RollbackTo(txn.savepoints[i].at)
		}
	}
	return nil
}
