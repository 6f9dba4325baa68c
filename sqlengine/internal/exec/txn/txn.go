// Package txn keeps a session's transaction.
//
// A [Manager] runs each statement in the open transaction, if there is one, and carries out BEGIN,
// COMMIT and the like (control.go). Statements that change rows go through [Manager.Write]. Those
// that cannot be rolled back call [Manager.CommitImplicitly] first. What a transaction has read
// and written is kept below this package, in a tables.Transaction.
package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/tables"
	"github.com/sinter/sinter/storage"
)

// The kinds of error.
var (
	ErrNoSavepoint = errors.New("no such savepoint")
	ErrInProgress  = errors.New("a transaction is in progress")
	ErrReadOnly    = errors.New("the transaction is read-only")
)

// A Manager holds the transaction of one session. It is not safe for concurrent use.
type Manager struct {
	state   *sql.BaseSession
	current *transaction            // nil if each statement commits by itself
	next    grammar.TransactionMode // what SET TRANSACTION has chosen for the next one
	locked  bool                    // LOCK TABLES has run, and UNLOCK TABLES has not
}

// A transaction lasts from BEGIN or, with autocommit off, from the first use of a table.
type transaction struct {
	tables.Transaction

	explicit   bool // BEGIN started it
	readOnly   bool
	savepoints []savepoint
}

// NewManager returns a manager that follows the variables of a session.
func NewManager(state *sql.BaseSession) *Manager { return &Manager{state: state} }

// InTransaction reports whether a transaction is open, as the client sees it.
func (m *Manager) InTransaction() bool {
	tx := m.current
	return tx != nil && (tx.explicit || tx.Touched() || len(tx.savepoints) > 0)
}

// DefersWrites reports whether the running statement's changes wait for a COMMIT.
func (m *Manager) DefersWrites() bool { return m.current != nil }

// HasWrites reports whether a rollback would undo anything.
func (m *Manager) HasWrites() bool { return m.current != nil && m.current.Writes != nil }

func (m *Manager) newTransaction() *transaction {
	isolation := cmp.Or(m.next.Isolation, m.variableText(isolationVariable))
	tx := &transaction{readOnly: m.isReadOnly()}
	tx.Repeatable = !strings.HasPrefix(isolation, "READ-")
	return tx
}

func (m *Manager) isReadOnly() bool {
	switch {
	case m.current != nil:
		return m.current.readOnly
	case m.next.ReadOnly != nil:
		return *m.next.ReadOnly
	default:
		return m.isOn(readOnlyVariable)
	}
}

// Run runs a statement in the session's transaction, if it has or needs one.
func (m *Manager) Run(env *exec.Env, statement func() (exec.OKPacket, error)) (exec.OKPacket, error) {
	if m.current == nil && !m.Autocommit() {
		m.current = m.newTransaction()
	}
	tx := m.current
	if tx == nil {
		return statement()
	}

	env.Scope.Transaction = &tx.Transaction
	defer m.dropIfUnused()
	answer, err := statement()
	if err != nil && m.current == tx {
		err = m.handleFailure(env, err)
	}
	return answer, err
}

// handleFailure explains why a statement of the current transaction failed, and rolls the
// transaction back after a conflict. Clients take that error's code to mean a rollback.
func (m *Manager) handleFailure(env *exec.Env, err error) error {
	if cause := env.Scope.TakeErr(); cause != nil {
		err = cause
	}
	if errors.Is(err, fs.ErrNotExist) {
		if name, ok := m.current.ExpiredTable(env.Ctx, env.Catalog); ok {
			err = fault.Errorf(fault.ErrConflict, "the snapshot of %s that this transaction reads has expired", name)
		}
	}
	if !errors.Is(err, fault.ErrConflict) {
		return err
	}
	env.Scope.Reset()
	m.Rollback()
	return rolledBack(err)
}

// dropIfUnused forgets the writes, or the whole transaction, that a statement began but left empty.
func (m *Manager) dropIfUnused() {
	if m.HasWrites() && m.current.Writes.Empty() {
		m.current.Writes = nil
	}
	if m.InTransaction() {
		m.next = grammar.TransactionMode{}
	} else {
		m.current = nil
	}
}

func rolledBack(err error) error {
	if errors.Is(err, fault.ErrConflict) {
		return fmt.Errorf("%w; the transaction was rolled back, and can be run again", err)
	}
	return fmt.Errorf("%w; the transaction was rolled back", err)
}

// Rollback ends the transaction, if there is one, and discards its writes.
func (m *Manager) Rollback() {
	if m.HasWrites() {
		m.current.Writes.Rollback()
	}
	m.current = nil
}

// commit ends the transaction, if there is one, whether or not it succeeds.
func (m *Manager) commit(env *exec.Env) error {
	tx := m.current
	if tx == nil {
		return nil
	}
	m.current = nil
	env.Scope.Transaction = nil
	env.Scope.Reset()
	if tx.Writes == nil {
		return nil
	}

	err := tx.Writes.Commit(env.Ctx)
	if err != nil && !errors.Is(err, fault.ErrUnknownOutcome) {
		return rolledBack(err)
	}
	return err
}

// CheckReadWrite refuses a change in a READ ONLY transaction.
func (m *Manager) CheckReadWrite() error {
	if m.isReadOnly() {
		return fault.Errorf(ErrReadOnly, "a READ ONLY transaction cannot change anything")
	}
	return nil
}

// CommitImplicitly commits the open transaction, as MySQL does before a statement that cannot be
// rolled back, such as DDL or maintenance.
func (m *Manager) CommitImplicitly(env *exec.Env) error {
	if err := m.CheckReadWrite(); err != nil {
		return err
	}
	return m.commit(env)
}

// Suspend sets the transaction aside until resume is called. A client expects its transaction to
// outlast a CALL, although the procedure commits by itself. The transaction then sees what the
// procedure did.
func (m *Manager) Suspend(env *exec.Env) (resume func(), err error) {
	tx := m.current
	if tx == nil {
		return func() {}, nil
	}
	if err := m.CheckReadWrite(); err != nil {
		return nil, err
	}
	if m.HasWrites() {
		return nil, fault.Errorf(ErrInProgress, "a procedure commits by itself, "+
			"so it cannot run in a transaction that has writes; run COMMIT or ROLLBACK first")
	}

	m.current = nil
	env.Scope.Transaction = nil
	tx.Unpin()
	return func() { m.current = tx }, nil
}

// Write has fill make a batch of changes to a table. It then commits the batch, or adds it to the
// open transaction. If fill fails or the statement is killed, nothing of the batch is kept.
func (m *Manager) Write(ctx context.Context, table *storage.Table, fill func(*storage.Batch) error) error {
	batch, err := m.newBatch(table)
	if err != nil {
		return err
	}
	defer batch.Abort()

	if err := fill(batch); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return batch.Commit(ctx)
}

func (m *Manager) newBatch(table *storage.Table) (*storage.Batch, error) {
	if m.current == nil {
		return table.NewBatch(), nil
	}
	writes, err := m.current.Write(table)
	if err != nil {
		return nil, err
	}
	return writes.NewBatch(), nil
}
