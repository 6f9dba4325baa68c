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
	SQL           string
	Ticket, Token string
}

// A ticket is what an offer's button sends back, under its login's signature.
type ticket struct {
	Title, SQL string
	Back       string   // the page that is to show the outcome
	Preview    *preview // nil if the statement needs none
}

func (l *login) offer(t ticket) offer {
	// JSON would change a name that is not UTF-8.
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

func (l *login) redeem(signed string) (t ticket, _ error) {
	payload, signature, _ := strings.Cut(signed, ".")
	if !hmac.Equal([]byte(signature), []byte(l.sign(payload))) {
		return t, fault.Errorf(accounts.ErrDenied, "this statement was not offered to you; preview it again")
	}
	err := gob.NewDecoder(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(payload))).Decode(&t)
	return t, err
}
