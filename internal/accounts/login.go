package accounts

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"sync"
)

// A Gate checks passwords. It is safe for concurrent use.
type Gate struct {
	store        *Store // nil if root is the only account
	rootPassword string
	hashing      chan struct{} // admits one slow hash at a time, which leaves the other cores to statements
	verified     sync.Map      // a verifiedPassword by account id
}

// A verifiedPassword lets later logins with the same password skip the slow hash,
// for as long as the account's stored hash stays the same.
type verifiedPassword struct {
	hash     string
	verifier []byte
}

// NewGate returns a gate to root and to the accounts of a store, which may be nil.
func NewGate(store *Store, rootPassword string) *Gate {
	return &Gate{store: store, rootPassword: rootPassword, hashing: make(chan struct{}, 1)}
}

// A Login is one attempt to log in. One for an unknown user behaves as if every password were wrong.
type Login struct {
	gate    *Gate
	account *Account
	known   bool // the account exists, and is not a decoy
	local   bool // the client is on a loopback address
}

// Begin finds the account whose host is the narrowest that admits an address.
func (g *Gate) Begin(ctx context.Context, user string, from netip.Addr) (*Login, error) {
	from = from.Unmap().WithZone("")
	l := &Login{gate: g, local: from.IsLoopback()}
	if user == rootName.User {
		l.account = Root()
		l.known = true
		return l, nil
	}

	var all []*Account
	if g.store != nil {
		var err error
		all, err = g.store.List(ctx)
		if err != nil {
			return nil, err
		}
	}

	l.account = &Account{Method: decoyMethod(user, all), id: noID}
	best := 0
	for _, a := range all {
		if a.User != user {
			continue
		}
		if c := closeness(a.Host, from); c > best {
			l.account = a
			l.known = true
			best = c
		}
	}
	return l, nil
}

// decoyMethod gives an unknown user the method of some account, so that the method does not
// reveal which users exist. A stored hash keeps the choice steady, and from being guessed.
func decoyMethod(user string, all []*Account) Method {
	for _, a := range all {
		if a.hasPassword() {
			choice := binary.BigEndian.Uint64(digest(SHA2, []byte(a.hash), []byte(user)))
			return all[choice%uint64(len(all))].Method
		}
	}
	return SHA2
}

// Method is the one to ask a MySQL client for, or empty if either will do.
func (l *Login) Method() Method { return l.account.Method }

func (l *Login) isRoot() bool { return l.account.Name == rootName }

// admitIf returns the account if it exists and the client's credentials were right, and otherwise nil.
func (l *Login) admitIf(right bool) *Account {
	if right && l.known {
		return l.account
	}
	return nil
}

// verifier returns what a proof under a method is checked against. It returns nil if there
// is none, as under SHA2 until this process has been given the password itself.
func (l *Login) verifier(m Method) []byte {
	switch {
	case l.isRoot() && l.gate.rootPassword == "":
		return nil
	case l.isRoot():
		return verifier(m, l.gate.rootPassword)
	case m == Native:
		stored, _ := hex.DecodeString(l.account.native) // A damaged one matches no proof.
		return stored
	}

	entry, _ := l.gate.verified.Load(l.account.id)
	verified, ok := entry.(verifiedPassword)
	if ok && verified.hash == l.account.hash {
		return verified.verifier
	}
	return nil
}

// Prove returns the account if a client's answer to a nonce is right, else nil.
// Under SHA2 a right answer is known as such only once Password has succeeded.
func (l *Login) Prove(m Method, nonce, proof []byte) *Account {
	return l.admitIf(proves(m, proof, nonce, l.verifier(m)))
}

// Password returns the account if a password is right, else nil. An account
// without a password is admitted from loopback only.
func (l *Login) Password(ctx context.Context, password string) *Account {
	if password == "" {
		hasPassword := l.account.hasPassword() || (l.isRoot() && l.gate.rootPassword != "")
		return l.admitIf(l.local && !hasPassword)
	}
	given := verifier(SHA2, password)
	if equal(given, l.verifier(SHA2)) {
		return l.admitIf(true)
	}

	select {
	case l.gate.hashing <- struct{}{}:
		defer func() { <-l.gate.hashing }()
	case <-ctx.Done():
		return nil
	}
	// Another login may have verified the password meanwhile. A pool opens
	// its connections at once, and only the first need be slow.
	if !equal(given, l.verifier(SHA2)) && !matchesHash(password, l.account.hash) {
		return nil
	}
	l.gate.verified.Store(l.account.id, verifiedPassword{hash: l.account.hash, verifier: given})
	return l.admitIf(true)
}
