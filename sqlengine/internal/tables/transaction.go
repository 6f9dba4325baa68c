package tables

import (
	"context"
	"errors"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage"
)

// A Transaction is the catalog as the statements of one transaction see it.
type Transaction struct {
	// Repeatable keeps each table as it was when it was first read.
	Repeatable bool
	// Writes is nil until a table is written or locked.
	Writes *storage.Transaction

	pinned map[storage.Name]*storage.Table
}

// Touched reports whether the transaction holds on to any table.
func (tx *Transaction) Touched() bool { return tx.Writes != nil || len(tx.pinned) > 0 }

// Unpin lets the next statement see the newest version of every table.
func (tx *Transaction) Unpin() { clear(tx.pinned) }

// Write returns the transaction's writes to t, which must be the only table that it writes.
func (tx *Transaction) Write(t *storage.Table) (*storage.Transaction, error) {
	if tx.Writes == nil {
		tx.Writes = t.Begin()
	}
	if !tx.Writes.Covers(t) {
		other := t.Name().String()
		if t.Name() == tx.Writes.Table().Name() {
			other = "another of its branches"
		}
		return nil, fault.Errorf(fault.ErrUnsupported, "this transaction writes or locks %s, so it cannot also write or lock %s: "+
			"Iceberg commits to one table at a time, and the two would not be atomic; run COMMIT or ROLLBACK first", tx.Writes.Table().Name(), other)
	}
	return tx.Writes, nil
}

// ExpiredTable returns a table whose snapshot has been expired or dropped since the transaction first read it.
func (tx *Transaction) ExpiredTable(ctx context.Context, catalog *storage.Catalog) (storage.Name, bool) {
	for name, t := range tx.pinned {
		now, err := open(ctx, catalog, name)
		read := t.Metadata().SnapshotByName(t.Branch())
		if errors.Is(err, fault.ErrNoTable) || err == nil && read != nil && now.Metadata().SnapshotByID(read.SnapshotID) == nil {
			return name, true
		}
	}
	return storage.Name{}, false
}

// fetch returns a table with the writes of the scope's transaction, if it has one.
func (s *Scope) fetch(ctx context.Context, name storage.Name) (*storage.Table, error) {
	tx := s.Transaction
	if tx == nil {
		return open(ctx, s.Catalog, name)
	}
	t, err := tx.committed(ctx, s.Catalog, name)
	if err == nil && !tx.Repeatable && tx.Writes != nil && tx.Writes.Covers(t) && !s.hasLoadedWritten() {
		err = tx.Writes.Refresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.own(t)
}

// hasLoadedWritten reports whether the statement has already loaded the table that its transaction
// writes, under any of its names. It must then keep that version, since the rows that it changes are
// known by their positions there.
func (s *Scope) hasLoadedWritten() bool {
	for _, t := range s.loaded {
		if s.Transaction.Writes.Covers(t) {
			return true
		}
	}
	return false
}

func (tx *Transaction) committed(ctx context.Context, catalog *storage.Catalog, name storage.Name) (*storage.Table, error) {
	if t, ok := tx.pinned[name]; ok {
		return t, nil
	}
	t, err := open(ctx, catalog, name)
	if err == nil && tx.Repeatable {
		if tx.pinned == nil {
			tx.pinned = map[storage.Name]*storage.Table{}
		}
		tx.pinned[name] = t
	}
	return t, err
}

// own returns the head of a branch with what the scope's transaction has written to it.
func (s *Scope) own(t *storage.Table) (*storage.Table, error) {
	tx := s.Transaction
	if tx == nil {
		return t, nil
	}
	if s.Locking {
		writes, err := tx.Write(t)
		if err != nil {
			return nil, err
		}
		writes.Guard()
	}
	if tx.Writes != nil && tx.Writes.Covers(t) {
		return tx.Writes.Table(), nil
	}
	return t, nil
}
