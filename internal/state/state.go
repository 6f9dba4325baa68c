// Package state is the database in which Sinter keeps what is not part of any
// table: accounts, policies, settings, jobs and a cache of [Summaries]. It is SQLite for
// one host, or PostgreSQL for several.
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
func Open(ctx context.Context, location string) (*DB, error) {
	db, err := connect(location)
	if err != nil {
		return nil, fmt.Errorf("open the state: %w", err)
	}
	if err := db.migrate(ctx); err != nil {
		err = fmt.Errorf("open the state in %s: %w", db, err)
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func connect(location string) (*DB, error) {
	scheme, _, isURI := strings.Cut(location, "://")
	if isURI && (scheme == "postgres" || scheme == "postgresql") {
		return openPostgres(location)
	}
	if isURI || strings.HasPrefix(location, "postgres:") || strings.HasPrefix(location, "sqlite:") {
		// The message leaves the URI out, since it may hold a password.
		return nil, fault.Errorf(fault.ErrUnsupported,
			"this kind of database is not supported; give a directory or a postgres:// URI")
	}
	return openSQLite(location)
}

func openSQLite(dir string) (*DB, error) {
	file, err := filepath.Abs(filepath.Join(dir, "state.db"))
	if err != nil {
		return nil, err
	}
	if err := createPrivate(dir, file); err != nil {
		return nil, err
	}

	// A transaction takes the write lock at its start, because only there can SQLite wait for it.
	const options = "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=synchronous(FULL)"
	uri := url.URL{Scheme: "file", Path: file, RawQuery: options}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return &DB{DB: db, dir: dir}, nil
}

// createPrivate creates the state's directory and its file, if they are missing, for their owner alone.
func createPrivate(dir, file string) error {
	// The parent is not private, since it may be a warehouse that others write.
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o777); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}

	// SQLite would create the file for all to read. It gives its journals the file's mode.
	created, err := os.OpenFile(file, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return created.Close()
}

func openPostgres(uri string) (*DB, error) {
	cfg, err := pgx.ParseConfig(uri)
	if err != nil {
		// pgx quotes the URI, and cannot always find the password in a malformed one.
		return nil, fault.Errorf(fault.ErrInvalid, "the URI is malformed; "+
			"write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")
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

// Clock returns an SQL expression for the database's time, which all hosts agree on.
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
