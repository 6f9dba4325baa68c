package accounts

import (
	"context"
	"fmt"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/state"
)

// A Store holds all accounts but root. It is safe for concurrent use.
type Store struct{ db *state.DB }

// NewStore returns the accounts of a state.
func NewStore(db *state.DB) *Store { return &Store{db: db} }

var errRoot = fault.Errorf(fault.ErrRefused,
	"root is built in and cannot be changed; its password is SINTER_ROOT_PASSWORD, given when the server starts")

func notFound(name Name) error { return fault.Errorf(ErrNotFound, "there is no account %s", name) }

// List returns the stored accounts, oldest first.
func (s *Store) List(ctx context.Context) ([]*Account, error) { return s.read(ctx, "TRUE") }

// Find returns an account, which may be root.
func (s *Store) Find(ctx context.Context, name Name) (*Account, error) {
	if name == rootName {
		return Root(), nil
	}
	return s.readOne(ctx, notFound(name), "user_name = $1 AND host = $2", name.User, name.Host)
}

// FindID returns the account that has an id, which may be root.
func (s *Store) FindID(ctx context.Context, id int64) (*Account, error) {
	if id == rootID {
		return Root(), nil
	}
	return s.readOne(ctx, fault.Errorf(ErrNotFound, "the account was dropped"), "id = $1", id)
}

// Refresh returns an account as it is now. If it was dropped, a later account of the same name is not found.
func (s *Store) Refresh(ctx context.Context, a *Account) (*Account, error) {
	return s.FindID(ctx, a.id)
}

// readOne returns the account that meets a condition, or the error missing.
func (s *Store) readOne(ctx context.Context, missing error, where string, args ...any) (*Account, error) {
	found, err := s.read(ctx, where, args...)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, missing
	}
	return found[0], nil
}

// read returns the accounts that meet a condition, with their grants.
func (s *Store) read(ctx context.Context, where string, args ...any) ([]*Account, error) {
	// There is a row for each privilege of an account, or one without a privilege if it has none.
	type row struct {
		Account
		on        Object
		privilege string
	}
	fields := func(r *row) []any {
		return []any{&r.id, &r.User, &r.Host, &r.Method, &r.hash, &r.native, &r.on.Namespace, &r.on.Table, &r.privilege}
	}
	rows, err := state.Select(ctx, s.db, fields, `
		SELECT id, user_name, host, method, hash, native,
			COALESCE(namespace, ''), COALESCE(table_name, ''), COALESCE(privilege, '')
		FROM sinter_accounts LEFT JOIN sinter_grants ON account = id
		WHERE `+where+` ORDER BY id, namespace, table_name`, args...)
	if err != nil {
		return nil, fmt.Errorf("read the accounts: %w", err)
	}

	var all []*Account
	var current *Account
	for _, r := range rows {
		if current == nil || current.id != r.id {
			current = &r.Account
			all = append(all, current)
		}
		current.addPrivilege(ParsePrivilege(r.privilege), r.on)
	}
	return all, nil
}

// addPrivilege adds to the account's grants. The calls must come in order of object.
func (a *Account) addPrivilege(p Privileges, on Object) {
	if p == 0 {
		return
	}
	if last := len(a.Grants) - 1; last >= 0 && a.Grants[last].On == on {
		a.Grants[last].Privileges |= p
		return
	}
	a.Grants = append(a.Grants, Grant{Privileges: p, On: on})
}

// A Keeper holds a Store for the struct that embeds it. It has no exported method, so
// a type of the public API can carry the accounts without showing them to other modules.
type Keeper struct{ store *Store }

// NewKeeper returns a Keeper of the accounts in a state database.
func NewKeeper(db *state.DB) Keeper { return Keeper{store: NewStore(db)} }

func (k Keeper) kept() *Store { return k.store }

// Of returns the accounts of a value that embeds a [Keeper], such as a *service.Service.
func Of(keeper interface{ kept() *Store }) *Store { return keeper.kept() }
