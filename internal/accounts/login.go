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
	hashing      chan struct{} // leaves the other cores to those who are logged in
	verified     sync.Map      // of remembered, by account id
}

// remembered spares a password that was right the slow hash, until it changes.
type remembered struct {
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
	known   bool
	local   bool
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
		if all, err = g.store.List(ctx); err != nil {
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

// decoyMethod gives an unknown user the method of some account, so that the method
// tells nothing. A stored hash keeps the choice steady, and from being guessed.
func decoyMethod(user string, all []*Account) Method {
	for _, a := range all {
		if a.hasPassword() {
			return all[binary.BigEndian.Uint64(digest(SHA2, []byte(a.hash), []byte(user)))%uint64(len(all))].Method
		}
	}
	return SHA2
}

// Method is the one to ask a MySQL client for, or empty if either will do.
func (l *Login) Method() Method { return l.account.Method }

func (l *Login) isRoot() bool { return l.account.Name == rootName }

func (l *Login) admitIf(right bool) *Account {
	if right && l.known {
		return l.account
	}
	return nil
}

// verifier returns nil if there is none, as for a password that has not been seen in full.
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
	if r, ok := l.gate.verified.Load(l.account.id); ok && r.(remembered).hash == l.account.hash {
		return r.(remembered).verifier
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
		return l.admitIf(l.local && !l.account.hasPassword() && (!l.isRoot() || l.gate.rootPassword == ""))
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
	// A pool opens its connections at once, and only the first need be slow.
	if !equal(given, l.verifier(SHA2)) && !matchesHash(password, l.account.hash) {
		return nil
	}
	l.gate.verified.Store(l.account.id, remembered{hash: l.account.hash, verifier: given})
	return l.admitIf(true)
}
