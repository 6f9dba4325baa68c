package jdbc

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/storage/internal/catalog"
)

const (
	// lockTimeout is how long another process may keep the catalog locked.
	lockTimeout = 30 * time.Second

	// The defaults for a database server.
	connectTimeout   = 10 * time.Second
	statementTimeout = 30 * time.Second
	connections      = 8
	// idleTime is well below the time after which servers and firewalls drop a connection.
	idleTime = 30 * time.Second
)

// A database is a pool of connections, and all that differs between SQLite, PostgreSQL and MySQL.
type database struct {
	*sql.DB
	where   string   // names the database in messages, and holds no secret
	file    string   // SQLite's file, or ""
	secrets []string // what must not appear in an error
	// timeout limits each statement. With 0 there is no limit, and statements cannot be cancelled either.
	timeout time.Duration

	classify func(error) failure
	begin    string // the statement that starts a transaction
	numbered bool   // parameters are written $1, $2 and not ?
	// exact is an expression that gives the bytes of $1. It is "" if comparisons are exact without it.
	exact        string
	tableOptions string // what follows the columns in CREATE TABLE
	// untransactional is a query for those of the catalog's tables that cannot roll back, or "".
	untransactional string
	// replica is a query that has a row if the server may be a replica, or "".
	replica string
}

// limitPool sets the size of the pool of connections to a server.
func limitPool(db *sql.DB) *sql.DB {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	db.SetConnMaxIdleTime(idleTime)
	return db
}

var (
	equalSyntax     = regexp.MustCompile(`(\w+) == (\$\d)`)
	exactSyntax     = regexp.MustCompile(`EXACT\(([\w$]+)\)`)
	parameterSyntax = regexp.MustCompile(`\$\d`)
)

// translate rewrites one of this package's statements for the database, and returns
// the arguments in the order in which it needs them.
//
// In those statements, parameters are $1 to $9. Two more forms exist because MySQL may
// ignore case and trailing spaces: "column == $1" compares bytes, and EXACT(column)
// is a value that differs if its bytes do.
func (d *database) translate(query string, args []any) (string, []any) {
	equal := "$1 = $2"
	exact := "$1"
	if d.exact != "" {
		equal = "$1 = $2 AND EXACT($1) = EXACT($2)" // The first half lets the index be used.
		exact = d.exact
	}
	query = equalSyntax.ReplaceAllString(query, equal)
	query = exactSyntax.ReplaceAllString(query, exact)

	var bound []any
	query = parameterSyntax.ReplaceAllStringFunc(query, func(parameter string) string {
		bound = append(bound, args[parameter[1]-'1'])
		if d.numbered {
			return "$" + strconv.Itoa(len(bound))
		}
		return "?"
	})
	return query, bound
}

// A session is one connection. Statements go through it because database/sql may
// repeat a statement on a pool, and never does on a single connection.
type session struct {
	*database
	conn *sql.Conn
}

// statementContext returns the context for one statement.
func (d *database) statementContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if d.timeout == 0 {
		return context.WithoutCancel(ctx), func() {}
	}
	return context.WithTimeout(ctx, d.timeout)
}

// use calls f with a connection. It calls it again while the database is busy, and
// once more if the connection was dead, but never if f may have changed something.
func (d *database) use(ctx context.Context, f func(session) error) error {
	deadline := time.Now().Add(lockTimeout)
	redialled := false
	for ctx.Err() == nil {
		err := d.useOnce(ctx, f)
		switch {
		case errors.Is(err, fault.ErrUnknownOutcome):
			return err
		case failureOf(err) == busy && time.Now().Before(deadline):
			// SQLite could do the waiting, but then nothing could cancel it.
			if err := retry.Sleep(ctx, time.Millisecond); err != nil {
				return err
			}
		case failureOf(err) == broken && !redialled:
			// What ended one connection has probably ended the idle ones, so they are dropped.
			d.SetMaxIdleConns(0)
			d.SetMaxIdleConns(connections)
			redialled = true
		default:
			return err
		}
	}
	return ctx.Err()
}

func (d *database) useOnce(ctx context.Context, f func(session) error) error {
	conn, err := d.acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Close() // Closing fails only if the connection has been discarded.
	return f(session{database: d, conn: conn})
}

// acquire takes a connection from the pool.
func (d *database) acquire(ctx context.Context) (*sql.Conn, error) {
	limited := ctx
	if d.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, d.timeout)
		defer cancel()
	}
	conn, err := d.Conn(limited)
	return conn, d.explain(ctx, "connect to", err)
}

// exec runs a statement, and reports whether it matched a row.
func (s session) exec(ctx context.Context, query string, args ...any) (matched bool, err error) {
	limited, cancel := s.statementContext(ctx)
	defer cancel()
	query, args = s.translate(query, args)
	result, err := s.conn.ExecContext(limited, query, args...)
	if err != nil {
		return false, s.explain(ctx, "write", err)
	}
	n, err := result.RowsAffected()
	return n > 0, s.explain(ctx, "write", err)
}

// transact runs f in a transaction, perhaps more than once. Its error is either
// fault.ErrUnknownOutcome or catalog.Rejected.
//
// Even a single statement gets a transaction, because that narrows the doubt to one step.
// Whatever goes wrong before COMMIT is sent has changed nothing.
func (d *database) transact(ctx context.Context, f func(session) error) error {
	err := d.use(ctx, func(s session) error {
		// After a panic too, the connection must not return to the pool in a transaction.
		committed := false
		defer func() {
			if !committed {
				s.rollback(context.WithoutCancel(ctx))
			}
		}()
		err := s.runAndCommit(ctx, f)
		committed = err == nil
		return err
	})
	if err == nil || errors.Is(err, fault.ErrUnknownOutcome) {
		return err
	}
	return catalog.Rejected(err)
}

// runAndCommit begins a transaction, calls f, and commits.
func (s session) runAndCommit(ctx context.Context, f func(session) error) error {
	if _, err := s.exec(ctx, s.begin); err != nil {
		return err
	}
	if err := f(s); err != nil {
		return err
	}

	// Cancelling the COMMIT would only make its outcome unknown.
	_, err := s.exec(context.WithoutCancel(ctx), "COMMIT")
	if err == nil {
		return nil
	}
	switch failureOf(err) {
	case busy, readOnly, full:
		return err // With these, the database says that it has not committed.
	}
	return fault.Errorf(fault.ErrUnknownOutcome,
		"the catalog did not confirm the change, and may have made it: %w", err)
}

// rollback ends a transaction. If it cannot, it discards the connection, so that the
// open transaction does not go back to the pool.
func (s session) rollback(ctx context.Context) {
	if _, err := s.exec(ctx, "ROLLBACK"); err != nil {
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
}

// exec runs one statement in a transaction, and reports whether it matched a row.
// Its errors are those of transact.
func (d *database) exec(ctx context.Context, query string, args ...any) (matched bool, err error) {
	err = d.transact(ctx, func(s session) (err error) {
		matched, err = s.exec(ctx, query, args...)
		return err
	})
	if err != nil {
		return false, err
	}
	return matched, nil
}

// query calls scan, perhaps more than once, with the rows of a query.
func (d *database) query(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	query, args = d.translate(query, args)
	return d.use(ctx, func(s session) error {
		limited, cancel := d.statementContext(ctx)
		defer cancel()
		rows, err := s.conn.QueryContext(limited, query, args...)
		if err != nil {
			return d.explain(ctx, "read", err)
		}
		defer rows.Close()

		if err := scan(rows); err != nil {
			return d.explain(ctx, "read", err)
		}
		return d.explain(ctx, "read", rows.Err())
	})
}

// columns returns the names of a table's columns.
func (d *database) columns(ctx context.Context, table string) ([]string, error) {
	var names []string
	scan := func(rows *sql.Rows) (err error) {
		names, err = rows.Columns()
		return err
	}
	err := d.query(ctx, scan, `SELECT * FROM `+table+` WHERE 1 = 0`)
	return names, err
}

// strings returns the values of all rows of a query, one row after the other. NULL is "".
func (d *database) strings(ctx context.Context, query string, args ...any) ([]string, error) {
	var values []string
	scan := func(rows *sql.Rows) (err error) {
		values, err = scanStrings(rows)
		return err
	}
	if err := d.query(ctx, scan, query, args...); err != nil {
		return nil, err
	}
	return values, nil
}

// sortedNames returns the one column of a query, ordered by bytes whatever the database's collation.
func (d *database) sortedNames(ctx context.Context, query string, args ...any) ([]string, error) {
	names, err := d.strings(ctx, query, args...)
	slices.Sort(names)
	return names, err
}

func scanStrings(rows *sql.Rows) ([]string, error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	row := make([]any, len(columns))
	for i := range row {
		row[i] = new(sql.NullString)
	}

	var values []string
	for rows.Next() {
		if err := rows.Scan(row...); err != nil {
			return nil, err
		}
		for _, v := range row {
			values = append(values, v.(*sql.NullString).String)
		}
	}
	return values, nil
}
