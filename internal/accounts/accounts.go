// Package accounts keeps who may log in and what each may do. It knows nothing of
// SQL or of a protocol, so that every way into Sinter obeys the same grants.
//
// Accounts live in the state database, and are read from it afresh for each login
// and statement. Root is not stored: whoever starts a server gives its password.
//
// A [Store] reads accounts and applies changes to them. A [Gate] checks a login and
// returns its [Account], which then travels in the context of each statement (see
// [NewContext]) and answers what its user may do (see [Account.Check]).
package accounts

import (
	"errors"
	"fmt"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

// The kinds of error.
var (
	ErrDenied     = errors.New("access denied")
	ErrHidden     = errors.New("no access to the database")
	ErrNeedsAdmin = errors.New("needs an administrator")
	ErrExists     = errors.New("account exists")
	ErrNotFound   = errors.New("no such account")
	ErrNoGrant    = errors.New("no such grant")
)

// A Name is a user, and a pattern for the addresses that the user may come from.
type Name struct{ User, Host string }

// rootName names the built-in administrator.
var rootName = Name{User: "root", Host: "%"}

// String returns the name as `user`@`host`.
func (n Name) String() string {
	return sqltext.QuoteName(n.User) + "@" + sqltext.QuoteName(n.Host)
}

// An Account is a user's rights at the time that it was read.
type Account struct {
	Name
	Method Method
	Grants []Grant // ordered by object

	id     int64  // never used again after the account is dropped
	hash   string // the password's slow hash; empty without a password
	native string // the verifier of the Native method in hex; empty under any other
}

// The ids of stored accounts start at 1.
const (
	rootID = 0
	noID   = -1 // of an Account that stands for nobody
)

// Root returns the built-in administrator.
func Root() *Account {
	return &Account{Name: rootName, Grants: []Grant{{Privileges: All | Admin}}, id: rootID}
}

// ID tells the account from every other, also from one that had or will have its name.
func (a *Account) ID() int64 { return a.id }

// Same reports whether two values stand for one account, and not for two that had the same name.
func (a *Account) Same(b *Account) bool { return a.id == b.id }

// SamePassword reports whether an account's password is as it was at another reading.
func (a *Account) SamePassword(b *Account) bool { return a.hash == b.hash }

// hasPassword reports whether a stored account has a password.
func (a *Account) hasPassword() bool { return a.hash != "" }

// IsAdmin reports whether the account may do everything.
func (a *Account) IsAdmin() bool { return a.Can(Admin, Object{}) }

// Can reports whether the account holds all of some privileges on all of an object.
func (a *Account) Can(needs Privileges, on Object) bool { return needs&^a.held(on) == 0 }

// held returns the privileges that the account has on all of an object.
func (a *Account) held(on Object) Privileges {
	var held Privileges
	for _, g := range a.Grants {
		if g.On.covers(on) {
			held |= g.Privileges
		}
	}
	return held
}

// CheckSees refuses an object unless the account holds some privilege on it, or on something in it.
func (a *Account) CheckSees(o Object) error {
	for _, g := range a.Grants {
		if g.On.covers(o) || o.covers(g.On) {
			return nil
		}
	}
	kind := ErrDenied
	if o.Table == "" {
		kind = ErrHidden
	}
	return fault.Errorf(kind, "access denied: %s has no privilege on %s", a.Name, o)
}

// Check is Can with an error that says what is missing.
func (a *Account) Check(needs Privileges, on Object) error {
	missing := needs &^ a.held(on)
	switch {
	case missing == 0:
		return nil
	case missing&Admin != 0:
		return a.CheckAdmin("this")
	default:
		return fault.Errorf(ErrDenied, "access denied: %s lacks %s on %s", a.Name, missing, on)
	}
}

// CheckAdmin refuses all but an administrator. what names the refused action in the error.
func (a *Account) CheckAdmin(what string) error {
	if a.IsAdmin() {
		return nil
	}
	return fault.Errorf(ErrNeedsAdmin, "access denied: %s needs an administrator, and %s is none", what, a.Name)
}

// Conceal replaces an error that tells of another table which the account may not read.
// It returns any other error as it is.
func (a *Account) Conceal(err error) error {
	other, ok := errors.AsType[*fault.OtherTable](err)
	if !ok || a.Can(Select, Object{Namespace: other.Namespace, Table: other.Table}) {
		return err
	}
	return fault.Errorf(fault.ErrRefused, "a table that you cannot read may use the same files, "+
		"so the statement stopped; an administrator who runs it is told which")
}

// DescribeGrants returns the statements that would give the account its grants.
func (a *Account) DescribeGrants() []string {
	var lines []string
	if len(a.Grants) == 0 || a.Grants[0].On != (Object{}) {
		lines = append(lines, fmt.Sprintf("GRANT USAGE ON *.* TO %s", a.Name))
	}
	for _, g := range a.Grants {
		switch {
		case g.Privileges&Admin != 0:
			lines = append(lines, fmt.Sprintf("GRANT ALL PRIVILEGES ON *.* TO %s WITH GRANT OPTION", a.Name))
		case g.Privileges == All && g.On != Object{}:
			lines = append(lines, fmt.Sprintf("GRANT ALL PRIVILEGES ON %s TO %s", g.On, a.Name))
		default:
			lines = append(lines, fmt.Sprintf("GRANT %s ON %s TO %s", g.Privileges, g.On, a.Name))
		}
	}
	return lines
}
