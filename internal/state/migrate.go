package state

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/sinter/sinter/internal/fault"
)

// version is the format that this program reads and writes. The files in
// schema/N take a database from version N-1 to N, and never change once released.
const version = 5

//go:embed schema
var schema embed.FS

// migrate brings the database to the current format. It takes no lock if it is there already.
func (db *DB) migrate(ctx context.Context) error {
	have, err := db.version(ctx)
	if err != nil || have == version {
		return err
	}

	unlock, err := db.lock(ctx)
	if err != nil {
		return err
	}
	err = db.upgrade(ctx)
	return errors.Join(err, unlock())
}

// version returns the database's format, which is 0 for an empty one. It refuses a newer one than this program's.
func (db *DB) version(ctx context.Context) (int, error) {
	exists := `SELECT COUNT(*) > 0 FROM sqlite_schema WHERE name = 'sinter_format'`
	if db.postgres {
		exists = `SELECT to_regclass('sinter_format') IS NOT NULL`
	}
	var found bool
	if err := db.QueryRowContext(ctx, exists).Scan(&found); err != nil {
		return 0, err
	}
	if !found {
		return 0, nil
	}

	var have int
	if err := db.QueryRowContext(ctx, `SELECT MAX(version) FROM sinter_format`).Scan(&have); err != nil {
		return 0, err
	}
	if have > version {
		return have, fault.Errorf(fault.ErrUnsupported,
			"it has format version %d, but this Sinter knows only up to %d; upgrade Sinter", have, version)
	}
	return have, nil
}

// upgrade applies each missing version in a transaction of its own. The caller holds the lock.
func (db *DB) upgrade(ctx context.Context) error {
	// Another process may have migrated while this one waited for the lock.
	have, err := db.version(ctx)
	if err != nil || have == version {
		return err
	}
	if !db.postgres {
		if _, err := db.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
			return err
		}
	}

	for next := have + 1; next <= version; next++ {
		err := db.Update(ctx, func(tx *sql.Tx) error { return db.apply(ctx, tx, next) })
		if err != nil {
			return fmt.Errorf("migrate to format version %d: %w", next, err)
		}
	}
	return nil
}

// apply takes the database from the version before next to next.
func (db *DB) apply(ctx context.Context, tx *sql.Tx, next int) error {
	// In the schema's files, SERIAL_KEY stands for a primary key that counts up and never repeats.
	serial := "INTEGER PRIMARY KEY AUTOINCREMENT"
	if db.postgres {
		serial = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
	}
	files, err := fs.Glob(schema, fmt.Sprintf("schema/%d/*.sql", next))
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := schema.ReadFile(file)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, strings.ReplaceAll(string(text), "SERIAL_KEY", serial)); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}

	if next == 4 {
		if err := db.migrateToVersion4(ctx, tx); err != nil {
			return err
		}
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO sinter_format (version) VALUES ($1)`, next)
	return err
}
