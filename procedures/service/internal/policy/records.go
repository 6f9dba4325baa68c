package policy

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/sinter/sinter/internal/state"
	"github.com/sinter/sinter/storage"
)

// Records are the records of tables, by name.
type Records map[storage.Name]*Record

// Of returns a table's record, and adds an empty one if it has none.
func (rs Records) Of(name storage.Name) *Record {
	if rs[name] == nil {
		rs[name] = &Record{}
	}
	return rs[name]
}

// Records returns every record.
func (s Store) Records(ctx context.Context) (Records, error) {
	return s.records(ctx, "")
}

// Record returns one table's record, which is empty if it has none.
func (s Store) Record(ctx context.Context, name storage.Name) (*Record, error) {
	records, err := s.records(ctx, ` WHERE namespace = $1 AND table_name = $2`, name.Namespace, name.Table)
	if err != nil {
		return nil, err
	}
	return records.Of(name), nil
}

func (s Store) records(ctx context.Context, where string, args ...any) (Records, error) {
	type row struct {
		name storage.Name
		text string
	}
	fields := func(r *row) []any { return []any{&r.name.Namespace, &r.name.Table, &r.text} }
	query := `SELECT namespace, table_name, record FROM sinter_tables` + where
	rows, err := state.Select(ctx, s.DB, fields, query, args...)
	if err != nil {
		return nil, fmt.Errorf("read the record of checks: %w", err)
	}

	records := make(Records, len(rows))
	for _, r := range rows {
		records[r.name] = &Record{stored: r.text}
		if err := json.Unmarshal([]byte(r.text), records[r.name]); err != nil {
			return nil, fmt.Errorf("read the record of checks of %s: %w", r.name, err)
		}
	}
	return records, nil
}

// Save writes the records that have changed, and removes those that are nil, in one
// transaction. It skips any record that someone else has written since it was read,
// because a check must not undo a pause or a resume, and returns how many it skipped.
func (s Store) Save(ctx context.Context, records Records) (skipped int, err error) {
	changed := map[storage.Name]string{}
	for name, r := range records {
		text, err := json.Marshal(r)
		if err != nil {
			return 0, fmt.Errorf("record the check of %s: %w", name, err)
		}
		if r == nil || string(text) != r.stored {
			changed[name] = string(text)
		}
	}
	if len(changed) == 0 {
		return 0, nil
	}

	err = s.DB.Update(ctx, func(tx *sql.Tx) error {
		for name, text := range changed {
			written, err := save(ctx, tx, name, records[name], text)
			if err != nil {
				return err
			}
			if !written {
				skipped++
			}
		}
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("write the record of checks: %w", err)
	}
	return skipped, nil
}

// save writes or removes one record. It reports false if the stored record is no longer the one that was read.
func save(ctx context.Context, tx *sql.Tx, name storage.Name, r *Record, text string) (bool, error) {
	if r == nil {
		_, err := tx.ExecContext(ctx, `DELETE FROM sinter_tables WHERE namespace = $1 AND table_name = $2`,
			name.Namespace, name.Table)
		return true, err
	}
	result, err := tx.ExecContext(ctx, `
		INSERT INTO sinter_tables (namespace, table_name, record) VALUES ($1, $2, $3)
		ON CONFLICT (namespace, table_name) DO UPDATE SET record = excluded.record WHERE sinter_tables.record = $4`,
		name.Namespace, name.Table, text, r.stored)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// Amend applies change to a table's record. It starts again if someone else writes the record meanwhile.
func (s Store) Amend(ctx context.Context, name storage.Name, change func(*Record)) error {
	for {
		r, err := s.Record(ctx, name)
		if err != nil {
			return err
		}
		change(r)
		skipped, err := s.Save(ctx, Records{name: r})
		if err != nil || skipped == 0 {
			return err
		}
	}
}
