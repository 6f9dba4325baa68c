package accounts

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

// Certificate returns the self-signed certificate by which clients know the servers
// of this state. It is made on first use. A nil store makes a new one each time.
func (s *Store) Certificate(ctx context.Context) (tls.Certificate, error) {
	text, err := s.certificatePEM(ctx)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("make a TLS certificate: %w", err)
	}
	return tls.X509KeyPair([]byte(text), []byte(text))
}

// certificatePEM offers the state a new certificate, and returns the one that it then
// holds. So servers that start at the same time end up with the same.
func (s *Store) certificatePEM(ctx context.Context) (string, error) {
	text, err := newCertificate()
	if err != nil || s == nil {
		return text, err
	}
	_, err = s.db.ExecContext(ctx,
		`INSERT INTO sinter_certificate (id, pem) VALUES (1, $1) ON CONFLICT DO NOTHING`, text)
	if err != nil {
		return "", err
	}
	err = s.db.QueryRowContext(ctx, `SELECT pem FROM sinter_certificate`).Scan(&text)
	return text, err
}

// newCertificate returns a certificate and its key, as PEM.
func newCertificate() (string, error) {
	// A client trusts this very certificate or none, so its expiry would protect nobody.
	const years = 100
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Sinter"},
		NotBefore:   time.Now().AddDate(0, 0, -1),
		NotAfter:    time.Now().AddDate(years, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return "", err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return "", err
	}

	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})
	return string(certificatePEM) + string(keyPEM), nil
}
