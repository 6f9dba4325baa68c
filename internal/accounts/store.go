package accounts

import (
	"cmp"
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

// Refresh returns an account as it is now. It does not find a namesake of one that was dropped.
func (s *Store) Refresh(ctx context.Context, a *Account) (*Account, error) {
	return s.FindID(ctx, a.id)
}

func (s *Store) readOne(ctx context.Context, missing error, where string, args ...any) (*Account, error) {
	found, err := s.read(ctx, where, args...)
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(err, missing)
	}
	return found[0], nil
}

func (s *Store) read(ctx context.Context, where string, args ...any) (all []*Account, _ error) {
	type row struct {
		Account
		on        Object
		privilege string
	}
	rows, err := state.Select(ctx, s.db, func(r *row) []any {
		return []any{&r.id, &r.User, &r.Host, &r.Method, &r.hash, &r.native, &r.on.Namespace, &r.on.Table, &r.privilege}
	}, `SELECT id, user_name, host, method, hash, native, COALESCE(namespace, ''), COALESCE(table_name, ''), COALESCE(privilege, '')
		FROM sinter_accounts LEFT JOIN sinter_grants ON account = id WHERE `+where+` ORDER BY id, namespace, table_name`, args...)
	if err != nil {
		return nil, fmt.Errorf("read the accounts: %w", err)
	}
	for _, r := range rows {
		if len(all) == 0 || all[len(all)-1].id != r.id {
			all = append(all, &r.Account)
		}
		a := all[len(all)-1]
		p := ParsePrivilege(r.privilege)
		if last := len(a.Grants) - 1; last >= 0 && a.Grants[last].On == r.on {
			a.Grants[last].Privileges |= p
		} else if p != 0 {
			a.Grants = append(a.Grants, Grant{Privileges: p, On: r.on})
		}
	}
	return all, nil
}

// A Keeper holds a Store for the struct that embeds it. It has no exported method, so
// a type of the public API can carry the accounts without showing them to other modules.
type Keeper struct{ store *Store }

// NewKeeper returns a Keeper of the accounts in a state database.
func NewKeeper(db *state.DB) Keeper { return Keeper{store: NewStore(db)} }

func (k Keeper) kept() *Store { return k.store }

// Of returns the accounts of a value that embeds a [Keeper], such as a *service.Service.
func Of(keeper interface{ kept() *Store }) *Store { return keeper.kept() }
