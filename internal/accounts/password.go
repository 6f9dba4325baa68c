package accounts

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // The protocol of mysql_native_password prescribes it.
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/sinter/sinter/internal/fault"
)

// A Method is how a MySQL client proves that it knows the password.
type Method string

// The methods. Root has none, and takes either.
const (
	SHA2   Method = "caching_sha2_password"
	Native Method = "mysql_native_password"
)

// maxPassword is how many bytes fit into the one RSA block in which a client without TLS sends a password.
const maxPassword = 200

// A Credential is a method and a password, which may be empty.
type Credential struct {
	Method   Method // empty for the account's present one, or else SHA2
	Password string
}

// hashes returns what is stored of the password: a slow hash, and for the Native method its verifier too.
func (c Credential) hashes() (slow, native string, err error) {
	switch {
	case c.Method != SHA2 && c.Method != Native:
		return "", "", fault.Errorf(fault.ErrUnsupported,
			"this authentication method is not supported; use %s or %s", SHA2, Native)
	case len(c.Password) > maxPassword || strings.ContainsRune(c.Password, 0):
		return "", "", fault.Errorf(fault.ErrInvalid, "a password may have up to %d bytes, and no NUL", maxPassword)
	case c.Password == "":
		return "", "", nil
	case c.Method == Native:
		native = hex.EncodeToString(verifier(Native, c.Password))
	}
	slow, err = slowHash(c.Password, rand.Text())
	return slow, native, err
}

// scheme starts each stored hash, so that a later way of hashing can be told from this one.
const (
	scheme     = "pbkdf2-sha256-600000$"
	iterations = 600_000
)

func slowHash(password, salt string) (string, error) {
	key, err := pbkdf2.Key(sha256.New, password, []byte(salt), iterations, sha256.Size)
	return fmt.Sprintf("%s%s$%x", scheme, salt, key), err
}

// matchesHash checks a password against a stored hash. It takes just as long if there
// is no hash, so that the time does not reveal which users exist.
func matchesHash(password, stored string) bool {
	salt, _, found := strings.Cut(strings.TrimPrefix(stored, scheme), "$")
	if !found {
		salt = rand.Text()
	}
	computed, err := slowHash(password, salt)
	return err == nil && equal([]byte(computed), []byte(stored))
}

// equal compares two secrets in constant time.
func equal(a, b []byte) bool { return subtle.ConstantTimeCompare(a, b) == 1 }

// digest hashes parts with the hash function of a method.
func digest(m Method, parts ...[]byte) []byte {
	h := sha256.New()
	if m == Native {
		h = sha1.New() //nolint:gosec // See the import.
	}
	for _, part := range parts {
		h.Write(part)
	}
	return h.Sum(nil)
}

// verifier is what a server needs to check a client's proof.
func verifier(m Method, password string) []byte {
	return digest(m, digest(m, []byte(password)))
}

// proves checks a proof, which under both methods is the password's digest, masked
// with a digest of the verifier and the server's nonce.
func proves(m Method, proof, nonce, verifier []byte) bool {
	mask := digest(m, verifier, nonce)
	if m == Native {
		mask = digest(m, nonce, verifier)
	}
	if len(proof) != len(mask) {
		return false
	}
	subtle.XORBytes(mask, mask, proof)
	return equal(digest(m, mask), verifier)
}
