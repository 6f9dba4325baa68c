package sqlengine

import "github.com/sinter/sinter/internal/accounts"

// NewSession starts a session as root. Prefer Connect.
func (e *Engine) NewSession() *Session { return e.connect(accounts.Root(), "localhost") }

// NewSessionFor starts a session for an account. Prefer Connect.
func (e *Engine) NewSessionFor(account *accounts.Account, address string) *Session {
	return e.connect(account, address)
}
