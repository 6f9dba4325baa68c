package accounts

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"github.com/sinter/sinter/internal/fault"
)

// A Change is one step of Apply.
type Change func(context.Context, *sql.Tx) error

// Apply makes all of some changes, or none.
func (s *Store) Apply(ctx context.Context, changes ...Change) error {
	return s.db.Update(ctx, func(tx *sql.Tx) error {
		for _, change := range changes {
			if err := change(ctx, tx); err != nil {
				return err
			}
		}
		return nil
	})
}

// failing returns a change that fails with err.
func failing(err error) Change {
	return func(context.Context, *sql.Tx) error { return err }
}

// execChanged runs a write, and reports whether it changed a row.
func execChanged(ctx context.Context, tx *sql.Tx, query string, args ...any) (bool, error) {
	result, err := tx.ExecContext(ctx, query, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// onAccount returns a change that locks the row of an existing account, and then calls f with its id.
func onAccount(name Name, f func(ctx context.Context, tx *sql.Tx, id int64) error) Change {
	if name.User == rootName.User {
		return failing(errRoot)
	}
	return func(ctx context.Context, tx *sql.Tx) error {
		// An update that changes nothing locks the row in both SQLite and PostgreSQL.
		const lock = `UPDATE sinter_accounts SET method = method WHERE user_name = $1 AND host = $2 RETURNING id`
		var id int64
		err := tx.QueryRowContext(ctx, lock, name.User, name.Host).Scan(&id)
		if errors.Is(err, sql.ErrNoRows) {
			return notFound(name)
		}
		if err != nil {
			return err
		}
		return f(ctx, tx, id)
	}
}

// Add makes an account without privileges.
func Add(name Name, c Credential) Change {
	if name.User == rootName.User {
		return failing(fault.Errorf(ErrExists, "%w", errRoot))
	}
	if err := name.check(); err != nil {
		return failing(err)
	}
	c.Method = cmp.Or(c.Method, SHA2)
	hash, native, err := c.hashes()
	if err != nil {
		return failing(err)
	}

	return func(ctx context.Context, tx *sql.Tx) error {
		added, err := execChanged(ctx, tx, `
			INSERT INTO sinter_accounts (user_name, host, method, hash, native)
			VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
			name.User, name.Host, string(c.Method), hash, native)
		if err != nil {
			return err
		}
		if !added {
			return fault.Errorf(ErrExists, "the account %s exists", name)
		}
		return nil
	}
}

// SetPassword replaces an account's credential.
func SetPassword(name Name, c Credential) Change {
	// Hashing is slow, so it is done before the transaction. The account's method may not
	// be known until then, so it is done as for Native, which stores the most.
	hashed := Credential{Method: cmp.Or(c.Method, Native), Password: c.Password}
	hash, native, err := hashed.hashes()
	if err != nil {
		return failing(err)
	}

	return onAccount(name, func(ctx context.Context, tx *sql.Tx, id int64) error {
		method := c.Method
		if method == "" {
			err := tx.QueryRowContext(ctx, `SELECT method FROM sinter_accounts WHERE id = $1`, id).Scan(&method)
			if err != nil {
				return err
			}
		}
		storedNative := ""
		if method == Native {
			storedNative = native
		}
		_, err := tx.ExecContext(ctx, `UPDATE sinter_accounts SET method = $1, hash = $2, native = $3 WHERE id = $4`,
			string(method), hash, storedNative, id)
		return err
	})
}

// Remove drops an account and its grants.
func Remove(name Name) Change {
	return onAccount(name, func(ctx context.Context, tx *sql.Tx, id int64) error {
		if err := deleteGrants(ctx, tx, id); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM sinter_accounts WHERE id = $1`, id)
		return err
	})
}

// Give adds privileges to an account.
func Give(name Name, g Grant) Change {
	return onAccount(name, func(ctx context.Context, tx *sql.Tx, id int64) error {
		for _, p := range g.Privileges.names() {
			_, err := tx.ExecContext(ctx, `
				INSERT INTO sinter_grants (account, namespace, table_name, privilege)
				VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
				id, g.On.Namespace, g.On.Table, p)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Take removes privileges that were given on the very same object. It fails if there
// was none of them, since a wider grant may then leave the account what it was to lose.
func Take(name Name, g Grant) Change {
	return onAccount(name, func(ctx context.Context, tx *sql.Tx, id int64) error {
		found := false
		for _, p := range (g.Privileges | Admin).names() {
			deleted, err := execChanged(ctx, tx, `
				DELETE FROM sinter_grants
				WHERE account = $1 AND namespace = $2 AND table_name = $3 AND privilege = $4`,
				id, g.On.Namespace, g.On.Table, p)
			if err != nil {
				return err
			}
			if deleted {
				found = true
			}
		}
		if !found {
			return fault.Errorf(ErrNoGrant,
				"%s has no such grant on %s; SHOW GRANTS FOR %[1]s lists those that can be revoked", name, g.On)
		}
		return nil
	})
}

// TakeAll removes all of an account's privileges.
func TakeAll(name Name) Change { return onAccount(name, deleteGrants) }

func deleteGrants(ctx context.Context, tx *sql.Tx, id int64) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM sinter_grants WHERE account = $1`, id)
	return err
}

// Tolerating returns a change that passes an error of one kind to tell, instead of
// failing with it. That is what IF EXISTS and IF NOT EXISTS ask for.
func (c Change) Tolerating(kind error, tell func(error)) Change {
	return func(ctx context.Context, tx *sql.Tx) error {
		err := c(ctx, tx)
		if errors.Is(err, kind) {
			tell(err)
			return nil
		}
		return err
	}
}
