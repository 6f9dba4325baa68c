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

	pinned map[storage.Name]*storage.Table // the tables that Repeatable has kept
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
	if tx.Writes.Covers(t) {
		return tx.Writes, nil
	}

	written := tx.Writes.Table().Name()
	other := t.Name().String()
	if t.Name() == written {
		other = "another of its branches"
	}
	return nil, fault.Errorf(fault.ErrUnsupported,
		"this transaction writes or locks %s, so it cannot also write or lock %s: "+
			"Iceberg commits to one table at a time, and the two would not be atomic; run COMMIT or ROLLBACK first",
		written, other)
}

// ExpiredTable looks for a table that has been dropped since the transaction first read it, or whose
// snapshot has been expired.
func (tx *Transaction) ExpiredTable(ctx context.Context, catalog *storage.Catalog) (storage.Name, bool) {
	for name, t := range tx.pinned {
		now, err := open(ctx, catalog, name)
		if errors.Is(err, fault.ErrNoTable) {
			return name, true
		}
		if err != nil {
			continue
		}
		read := t.Metadata().SnapshotByName(t.Branch())
		if read != nil && now.Metadata().SnapshotByID(read.SnapshotID) == nil {
			return name, true
		}
	}
	return storage.Name{}, false
}

// fetch loads a table, with the writes of the scope's transaction, if it has one.
func (s *Scope) fetch(ctx context.Context, name storage.Name) (*storage.Table, error) {
	tx := s.Transaction
	if tx == nil {
		return open(ctx, s.Catalog, name)
	}
	t, err := tx.committed(ctx, s.Catalog, name)
	if err != nil {
		return nil, err
	}

	// Under READ COMMITTED, each statement sees the transaction's writes on top of the newest version.
	if !tx.Repeatable && tx.writesTo(t) && !s.hasLoadedWritten() {
		if err := tx.Writes.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	if s.Locking {
		writes, err := tx.Write(t)
		if err != nil {
			return nil, err
		}
		writes.Guard()
	}
	if tx.writesTo(t) {
		return tx.Writes.Table(), nil
	}
	return t, nil
}

func (tx *Transaction) writesTo(t *storage.Table) bool {
	return tx.Writes != nil && tx.Writes.Covers(t)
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

// committed returns a table as the transaction sees it without its own writes.
func (tx *Transaction) committed(
	ctx context.Context, catalog *storage.Catalog, name storage.Name,
) (*storage.Table, error) {
	if t, ok := tx.pinned[name]; ok {
		return t, nil
	}
	t, err := open(ctx, catalog, name)
	if err != nil {
		return nil, err
	}
	if tx.Repeatable {
		if tx.pinned == nil {
			tx.pinned = map[storage.Name]*storage.Table{}
		}
		tx.pinned[name] = t
	}
	return t, nil
}
