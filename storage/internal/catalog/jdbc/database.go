package jdbc

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"regexp"
	"strconv"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

const (
	// lockTimeout is how long another process may keep the catalog locked.
	lockTimeout = 30 * time.Second
	// The defaults for a server.
	connectTimeout   = 10 * time.Second
	statementTimeout = 30 * time.Second
	connections      = 8
	// idleTime is well below the time after which servers and firewalls drop a connection.
	idleTime = 30 * time.Second
)

// A database is a pool of connections, and what sets its kind apart.
type database struct {
	*sql.DB
	where   string // for messages; it holds no secret
	file    string
	secrets []string
	// timeout limits each statement. With 0, statements cannot be cancelled either.
	timeout time.Duration

	classify        func(error) failure
	begin           string // starts a transaction
	numbered        bool   // parameters are $1, $2 and not ?
	exact           string // for EXACT($1); "" if all comparisons are exact
	tableOptions    string
	untransactional string // a query for the catalog's tables that cannot roll back
	replica         string // a query that has a row if the server may be one
}

func pool(db *sql.DB) *sql.DB {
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

// translate puts a statement in the database's own words. In ours, parameters are
// $1 to $9, "column == $1" compares bytes, and EXACT(column) is distinct by its bytes.
func (d *database) translate(query string, args []any) (_ string, bound []any) {
	equal := "$1 = $2"
	exact := "$1"
	if d.exact != "" {
		equal = "$1 = $2 AND EXACT($1) = EXACT($2)"
		exact = d.exact // The first half uses the index.
	}
	query = exactSyntax.ReplaceAllString(equalSyntax.ReplaceAllString(query, equal), exact)
	query = parameterSyntax.ReplaceAllStringFunc(query, func(parameter string) string {
		bound = append(bound, args[parameter[1]-'1'])
		if d.numbered {
			return "$" + strconv.Itoa(len(bound))
		}
		return "?"
	})
	return query, bound
}

// A session is one connection. Unlike on a pool, database/sql repeats nothing on it.
type session struct {
	*database
	conn *sql.Conn
}

// limit returns the context for one statement.
func (d *database) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if d.timeout == 0 {
		return context.WithoutCancel(ctx), func() {}
	}
	return context.WithTimeout(ctx, d.timeout)
}

// use calls f with a connection. It does so again while the database is busy, and
// once if the connection was dead, but never if f may have changed something.
func (d *database) use(ctx context.Context, f func(session) error) error {
	deadline := time.Now().Add(lockTimeout)
	for redialled := false; ctx.Err() == nil; {
		conn, err := d.acquire(ctx)
		if err == nil {
			err = f(session{d, conn})
			_ = conn.Close() // It fails only if the connection has been discarded.
		}
		switch failure := failureOf(err); {
		case errors.Is(err, fault.ErrUnknownOutcome):
			return err
		case failure == busy && time.Now().Before(deadline):
			// SQLite could do the waiting, but then nothing could cancel it.
			time.Sleep(time.Millisecond)
		case failure == broken && !redialled:
			// What ended one connection has probably ended the idle ones.
			d.SetMaxIdleConns(0)
			d.SetMaxIdleConns(connections)
			redialled = true
		default:
			return err
		}
	}
	return ctx.Err()
}

func (d *database) acquire(ctx context.Context) (*sql.Conn, error) {
	wait := ctx
	cancel := func() {}
	if d.timeout > 0 {
		wait, cancel = d.limit(ctx)
	}
	defer cancel()
	conn, err := d.Conn(wait)
	return conn, d.explain(ctx, "connect to", err)
}

// exec runs a statement, and reports whether it matched a row.
func (s session) exec(ctx context.Context, query string, args ...any) (matched bool, _ error) {
	limited, cancel := s.limit(ctx)
	defer cancel()
	query, args = s.translate(query, args)
	result, err := s.conn.ExecContext(limited, query, args...)
	var n int64
	if err == nil {
		n, err = result.RowsAffected()
	}
	return n > 0, s.explain(ctx, "write", err)
}

// transact runs writes, all or none. f may run more than once. Until COMMIT is sent,
// whatever goes wrong has changed nothing, so only that step cannot be cancelled.
// An error is either fault.ErrUnknownOutcome or Rejected.
func (d *database) transact(ctx context.Context, f func(session) error) error {
	err := d.use(ctx, func(s session) error {
		_, err := s.exec(ctx, d.begin)
		if err == nil {
			err = f(s)
		}
		if err == nil {
			err = s.commit(context.WithoutCancel(ctx))
		}
		if err != nil {
			s.rollback(context.WithoutCancel(ctx))
		}
		return err
	})
	if err == nil || errors.Is(err, fault.ErrUnknownOutcome) {
		return err
	}
	return catalog.Rejected(err)
}

func (s session) commit(ctx context.Context) error {
	_, err := s.exec(ctx, "COMMIT")
	if failure := failureOf(err); err == nil || failure == busy || failure == readOnly || failure == full {
		return err
	}
	return fault.Errorf(fault.ErrUnknownOutcome, "the catalog did not confirm the change, and may have made it: %w", err)
}

// rollback keeps an open transaction from going back to the pool.
func (s session) rollback(ctx context.Context) {
	if _, err := s.exec(ctx, "ROLLBACK"); err != nil {
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn }) // That discards it.
	}
}

// exec is transact for one statement. It reports whether that matched a row.
func (d *database) exec(ctx context.Context, query string, args ...any) (matched bool, _ error) {
	err := d.transact(ctx, func(s session) (err error) {
		matched, err = s.exec(ctx, query, args...)
		return err
	})
	return matched && err == nil, err
}

// query calls scan, perhaps more than once, with the rows of a query.
func (d *database) query(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	query, args = d.translate(query, args)
	return d.use(ctx, func(s session) error {
		limited, cancel := d.limit(ctx)
		defer cancel()
		rows, err := s.conn.QueryContext(limited, query, args...)
		if err == nil {
			defer rows.Close()
			if err = scan(rows); err == nil {
				err = rows.Err()
			}
		}
		return d.explain(ctx, "read", err)
	})
}

// columns returns the names of a table's columns.
func (d *database) columns(ctx context.Context, table string) (names []string, _ error) {
	err := d.query(ctx, func(rows *sql.Rows) (err error) {
		names, err = rows.Columns()
		return err
	}, `SELECT * FROM `+table+` WHERE 1 = 0`)
	return names, err
}

// strings returns the values of all rows, one after the other. NULL is "".
func (d *database) strings(ctx context.Context, query string, args ...any) (values []string, _ error) {
	err := d.query(ctx, func(rows *sql.Rows) (err error) {
		values, err = scanStrings(rows)
		return err
	}, query, args...)
	if err != nil {
		return nil, err
	}
	return values, nil
}

func scanStrings(rows *sql.Rows) (values []string, _ error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	row := make([]any, len(columns))
	for i := range row {
		row[i] = new(sql.NullString)
	}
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
