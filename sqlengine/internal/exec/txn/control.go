package txn

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

// Control carries out BEGIN, COMMIT, ROLLBACK, the savepoints, and the statements about locks and
// keys that dump files contain.
func (m *Manager) Control(env *exec.Env, n *grammar.Transaction) error {
	switch n.Verb {
	case grammar.Begin:
		return m.begin(env, n)
	case grammar.Commit, grammar.Rollback:
		return m.end(env, n)
	case grammar.SetTransaction:
		return m.setNext(n.Mode)
	case grammar.LockTables:
		env.Warn("no lock was taken: Iceberg tables have none; to be safe from other writers, use a transaction")
		m.locked = true
		return m.commit(env)
	case grammar.UnlockTables:
		if !m.locked {
			return nil
		}
		m.locked = false
		return m.commit(env)
	case grammar.ToggleKeys:
		env.Note("Iceberg tables have no keys to disable or enable")
		return m.commit(env)
	default:
		return m.controlSavepoint(n)
	}
}

func (m *Manager) begin(env *exec.Env, n *grammar.Transaction) error {
	if err := m.commit(env); err != nil {
		return err
	}
	if n.Mode.ReadOnly != nil {
		m.next.ReadOnly = n.Mode.ReadOnly
	}
	m.current = m.newTransaction()
	m.current.explicit = true
	m.next = grammar.TransactionMode{}

	if n.Snapshot {
		env.Warn("each table's snapshot is taken when the transaction first reads it")
	}
	return nil
}

// end carries out COMMIT and ROLLBACK. AND CHAIN begins another transaction in the same mode.
func (m *Manager) end(env *exec.Env, n *grammar.Transaction) error {
	ended := m.current
	if ended == nil {
		ended = m.newTransaction()
	}

	if n.Verb == grammar.Rollback {
		m.Rollback()
	} else if err := m.commit(env); err != nil {
		return err
	}

	if n.Chain {
		m.current = &transaction{explicit: true, readOnly: ended.readOnly}
		m.current.Repeatable = ended.Repeatable
	}
	return nil
}

// setNext carries out SET TRANSACTION.
func (m *Manager) setNext(mode grammar.TransactionMode) error {
	if mode.Isolation == serializable {
		return errSerializable
	}
	if m.InTransaction() {
		return fault.Errorf(ErrInProgress, "SET TRANSACTION is for the next transaction; run COMMIT or ROLLBACK first")
	}
	m.next.Isolation = cmp.Or(mode.Isolation, m.next.Isolation)
	m.next.ReadOnly = cmp.Or(mode.ReadOnly, m.next.ReadOnly)
	return nil
}

type savepoint struct {
	name string
	at   storage.Savepoint // zero if nothing had been written
}

// controlSavepoint carries out SAVEPOINT, RELEASE SAVEPOINT and ROLLBACK TO.
func (m *Manager) controlSavepoint(n *grammar.Transaction) error {
	tx := m.current
	if tx == nil {
		tx = &transaction{} // Under autocommit, a savepoint ends with its own statement.
	}
	hasName := func(s savepoint) bool { return strings.EqualFold(s.name, n.Name) }

	if n.Verb == grammar.Savepoint {
		added := savepoint{name: n.Name}
		if tx.Writes != nil {
			added.at = tx.Writes.Savepoint()
		}
		tx.savepoints = slices.DeleteFunc(tx.savepoints, hasName)
		tx.savepoints = append(tx.savepoints, added)
		return nil
	}

	i := slices.IndexFunc(tx.savepoints, hasName)
	if i < 0 {
		return fault.Errorf(ErrNoSavepoint, "SAVEPOINT %s does not exist", n.Name)
	}
	if n.Verb == grammar.ReleaseSavepoint {
		tx.savepoints = tx.savepoints[:i]
		return nil
	}
	tx.savepoints = tx.savepoints[:i+1]
	if tx.Writes != nil {
		tx.Writes.RollbackTo(tx.savepoints[i].at)
	}
	return nil
}
