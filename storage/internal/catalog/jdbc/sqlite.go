package jdbc

import (
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/sinter/sinter/internal/fault"
)

func openSQLite(file string) (*database, error) {
	if file == "" {
		return nil, fault.Errorf(fault.ErrInvalid, "the URI names no file; write sqlite:PATH")
	}
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}

	// Files are deleted on the strength of a commit, so it must survive a loss of power.
	// With SQLite's rollback journal, only synchronous(EXTRA) promises that.
	dsn := url.URL{Scheme: "file", Path: file, RawQuery: "_pragma=busy_timeout(200)&_pragma=synchronous(EXTRA)"}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	// Connections of one process would only wait on each other's file locks.
	db.SetMaxOpenConns(1)
	return &database{DB: db, where: file, file: file, classify: sqliteFailure, begin: "BEGIN IMMEDIATE"}, nil
}

// sqliteFailure classifies an error by SQLite's result code.
func sqliteFailure(err error) failure {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return other
	}
	const primaryCodeMask = 0xff // The higher bits give details.
	switch e.Code() & primaryCodeMask {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED:
		return busy
	case sqlite3.SQLITE_CONSTRAINT:
		return duplicate
	case sqlite3.SQLITE_READONLY:
		return readOnly
	case sqlite3.SQLITE_FULL:
		return full
	case sqlite3.SQLITE_ERROR:
		if strings.Contains(e.Error(), "no such table") { // This error has no code of its own.
			return noTable
		}
	}
	return other
}
