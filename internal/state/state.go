// Package state is the database in which Sinter keeps what is not part of any
// table: accounts, policies, settings and jobs. It is SQLite for one host, or PostgreSQL
// for several.
//
// Queries are written once for both: parameters are $1, $2 and so on, and times
// are milliseconds since 1970.
package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // the driver

	"github.com/sinter/sinter/internal/fault"
)

// A DB is an open state database at the current format version. SQLite has one
// connection, so rows must be closed, and a transaction ended, before the next query.
type DB struct {
	*sql.DB
	postgres bool
	dir      string // of SQLite's files
}

// Open opens or creates the state in a directory, or at a postgres:// URI.
func Open(ctx context.Context, location string) (db *DB, err error) {
	switch scheme, _, isURI := strings.Cut(location, "://"); {
	case isURI && (scheme == "postgres" || scheme == "postgresql"):
		db, err = openPostgres(location)
	case !isURI && !strings.HasPrefix(location, "postgres:") && !strings.HasPrefix(location, "sqlite:"):
		db, err = openSQLite(location)
	default:
		// The URI is left out, since it may hold a password.
		err = fault.Errorf(fault.ErrUnsupported, "this kind of database is not supported; give a directory or a postgres:// URI")
	}
	if err != nil {
		return nil, fmt.Errorf("open the state: %w", err)
	}
	if err := db.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the state in %s: %w", db, err), db.Close())
	}
	return db, nil
}

func openSQLite(dir string) (*DB, error) {
	file, err := filepath.Abs(filepath.Join(dir, "state.db"))
	if err != nil {
		return nil, err
	}
	// Only the state is private. Its parent may be a warehouse that others write.
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o777); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// SQLite would let all read the file, and gives its journals the same mode.
	created, err := os.OpenFile(file, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = created.Close()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	// A transaction takes the write lock at its start, where it can wait for it.
	const options = "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=synchronous(FULL)"
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: file, RawQuery: options}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return &DB{DB: db, dir: dir}, nil
}

func openPostgres(uri string) (*DB, error) {
	cfg, err := pgx.ParseConfig(uri)
	if err != nil {
		// pgx quotes the URI, and cannot always find the password in a malformed one.
		return nil, fault.Errorf(fault.ErrInvalid, "the URI is malformed; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")
	}
	const connections = 8
	db := stdlib.OpenDB(*cfg)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return &DB{DB: db, postgres: true}, nil
}

// String says where the database is, and holds no secret.
func (db *DB) String() string {
	if db.postgres {
		return "PostgreSQL"
	}
	return filepath.Join(db.dir, "state.db")
}

// Clock is SQL for the database's time, which all hosts agree on.
func (db *DB) Clock() string {
	if db.postgres {
		return "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)"
	}
	return "CAST(unixepoch('subsec') * 1000 AS BIGINT)"
}

// Update runs f in a transaction, which it commits unless f fails.
func (db *DB) Update(ctx context.Context, f func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only if the transaction has ended.
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Change runs a write, and reports whether it changed a row.
func (db *DB) Change(ctx context.Context, query string, args ...any) (bool, error) {
	result, err := db.ExecContext(ctx, query, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// A Querier is a database or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Select returns a query's rows, each scanned into the places that fields gives.
func Select[T any](ctx context.Context, db Querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var v T
		if err := rows.Scan(fields(&v)...); err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
}
