package accounts_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/state"
)

func open(t *testing.T, location string) *accounts.Store {
	db, err := state.Open(t.Context(), location)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return accounts.NewStore(db)
}

// begin connects to nothing: the address is only compared.
func begin(t *testing.T, gate *accounts.Gate, user, address string) *accounts.Login {
	login, err := gate.Begin(t.Context(), user, netip.MustParseAddr(address))
	require.NoError(t, err)
	return login
}

func TestNoPasswordMeansLoopback(t *testing.T) {
	store := open(t, t.TempDir())
	require.NoError(t, store.Apply(t.Context(), accounts.Add(accounts.Name{User: "ann", Host: "%"}, accounts.Credential{})))
	gate := accounts.NewGate(store, "")
	for _, user := range []string{"ann", "root"} {
		for address, admitted := range map[string]bool{"127.0.0.1": true, "::1": true, "::ffff:127.0.0.1": true, "192.0.2.1": false} {
			require.Equal(t, admitted, begin(t, gate, user, address).Password(t.Context(), "") != nil, "%s from %s", user, address)
		}
	}
}

func TestUnknownUsersHaveTheMethodsOfKnownOnes(t *testing.T) {
	store := open(t, t.TempDir())
	gate := accounts.NewGate(store, "")
	methods := func() map[accounts.Method]bool {
		seen := map[accounts.Method]bool{}
		for user := 'A'; user <= 'z'; user++ {
			method := begin(t, gate, string(user), "::1").Method()
			require.Equal(t, method, begin(t, gate, string(user), "::1").Method())
			seen[method] = true
		}
		return seen
	}
	require.NoError(t, store.Apply(t.Context(), accounts.Add(accounts.Name{User: "ann", Host: "%"}, accounts.Credential{Password: "pw"})))
	require.Equal(t, map[accounts.Method]bool{accounts.SHA2: true}, methods())
	require.NoError(t, store.Apply(t.Context(), accounts.Add(accounts.Name{User: "bob", Host: "%"}, accounts.Credential{Method: accounts.Native})))
	require.Len(t, methods(), 2)
}

func TestBadHostsAreRefused(t *testing.T) {
	store := open(t, t.TempDir())
	for _, host := range []string{"", "example.com", "%.example.com", "%.de", "192.0.2", "192.0.2.0/40", "192.0.2.0/255.0.255.0", "[%"} {
		require.ErrorIs(t, store.Apply(t.Context(), accounts.Add(accounts.Name{User: "ann", Host: host}, accounts.Credential{})), fault.ErrInvalid, host)
	}
}

func TestStoreOnSQLite(t *testing.T) { testStore(t, t.TempDir()) }

// testStore changes accounts through one connection, and watches through another.
func testStore(t *testing.T, location string) {
	ctx := t.Context()
	writer := open(t, location)
	reader := open(t, location)
	ann := accounts.Name{User: "ann", Host: "%"}
	table := accounts.Object{Namespace: "db", Table: "t"}
	require.NoError(t, writer.Apply(ctx, accounts.Add(ann, accounts.Credential{Method: accounts.Native}),
		accounts.Give(ann, accounts.Grant{Privileges: accounts.Select | accounts.Alter, On: accounts.Object{Namespace: "db"}}),
		accounts.Give(ann, accounts.Grant{Privileges: accounts.Delete, On: table}),
		accounts.SetPassword(ann, accounts.Credential{Password: "pw"})))
	login := begin(t, accounts.NewGate(reader, ""), "ann", "192.0.2.1")
	require.Equal(t, accounts.Native, login.Method())
	account := login.Password(ctx, "pw")
	require.NoError(t, account.Check(accounts.Alter|accounts.Delete, table))
	require.EqualError(t, account.Check(accounts.Alter|accounts.Delete, accounts.Object{Namespace: "db"}), "access denied: `ann`@`%` lacks DELETE on `db`.*")

	require.NoError(t, writer.Apply(ctx, accounts.Take(ann, accounts.Grant{Privileges: accounts.Delete, On: table})))
	require.ErrorIs(t, writer.Apply(ctx, accounts.TakeAll(ann), accounts.Add(ann, accounts.Credential{})), accounts.ErrExists)
	account, err := reader.Refresh(ctx, account)
	require.NoError(t, err)
	require.Equal(t, []accounts.Grant{{Privileges: accounts.Select | accounts.Alter, On: accounts.Object{Namespace: "db"}}}, account.Grants)

	require.NoError(t, writer.Apply(ctx, accounts.Remove(ann), accounts.Add(ann, accounts.Credential{})))
	_, err = reader.Refresh(ctx, account)
	require.ErrorIs(t, err, accounts.ErrNotFound)

	first, err := writer.Certificate(ctx)
	require.NoError(t, err)
	second, err := reader.Certificate(ctx)
	require.NoError(t, err)
	require.Equal(t, first.Certificate, second.Certificate)
}
