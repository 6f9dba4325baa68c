package console

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/gob"
	"strings"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
)

// An offer is a statement with a button that runs it. The console runs only
// what it has offered, so nothing deletes before its preview has been shown.
type offer struct {
	SQL    string
	Ticket string // the signed ticket; empty if there is no button
	Token  string // see login.token
}

// A ticket is what an offer's button sends back, under its login's signature.
type ticket struct {
	Title   string
	SQL     string
	Back    string   // the page that is to show the outcome
	Preview *preview // nil if the statement needs none
}

// offer signs a ticket, so that only this login can redeem it.
func (l *login) offer(t ticket) offer {
	// The encoding is gob, because JSON would change a name that is not UTF-8.
	var encoded bytes.Buffer
	_ = gob.NewEncoder(&encoded).Encode(t) // It has no field that cannot be encoded.
	payload := base64.RawURLEncoding.EncodeToString(encoded.Bytes())
	return offer{SQL: t.SQL, Ticket: payload + "." + l.sign(payload), Token: l.token}
}

func (l *login) sign(payload string) string {
	mac := hmac.New(sha256.New, l.key)
	mac.Write([]byte(payload))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// redeem returns the ticket of an offer that this login has made.
func (l *login) redeem(signed string) (ticket, error) {
	payload, signature, _ := strings.Cut(signed, ".")
	if !hmac.Equal([]byte(signature), []byte(l.sign(payload))) {
		return ticket{}, fault.Errorf(accounts.ErrDenied, "this statement was not offered to you; preview it again")
	}

	var t ticket
	encoded := base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(payload))
	err := gob.NewDecoder(encoded).Decode(&t)
	return t, err
}
