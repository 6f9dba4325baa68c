package peers

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const certificateFile = "certificate.pem"

// An SQLServer is a running PostgreSQL or MySQL.
type SQLServer struct {
	Scheme         string // as in a JDBC URL
	Addr           string
	User, Password string // of an administrator
	Database       string
	Certificate    string // the path of a self-signed certificate for 127.0.0.1, with its key

	port  string
	store Place
	stop  func() error
}

// newSQLServer picks a port and a password, and writes a certificate into dir. It starts nothing.
func newSQLServer(scheme, user, database, dir string, store Place) (*SQLServer, error) {
	port, err := vacantPort()
	if err != nil {
		return nil, err
	}
	certificate := filepath.Join(dir, certificateFile)
	if err := writeCertificate(certificate); err != nil {
		return nil, err
	}
	return &SQLServer{
		Scheme:      scheme,
		Addr:        "127.0.0.1:" + port,
		User:        user,
		Password:    rand.Text(),
		Database:    database,
		Certificate: certificate,
		port:        port,
		store:       store,
	}, nil
}

// Place returns the store with its catalog in the server. Sinter and Spark get the same settings.
func (s *SQLServer) Place() Place {
	uri := fmt.Sprintf("jdbc:%s://%s/%s?user=%s", s.Scheme, s.Addr, s.Database, s.User)
	sinter := map[string]string{"jdbc.password": s.Password}
	spark := map[string]string{"type": "jdbc", "uri": uri, "jdbc.password": s.Password}
	return s.store.With(uri, sinter, spark)
}

// Close stops the server, and removes its files.
func (s *SQLServer) Close() error {
	err := s.stop()
	return errors.Join(err, os.RemoveAll(filepath.Dir(s.Certificate)))
}

// start runs cmd, and returns once its log contains ready. Close will stop it with the signal.
func (s *SQLServer) start(ctx context.Context, ready string, signal os.Signal, cmd *exec.Cmd) error {
	var log logBuffer
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	s.stop = func() error {
		err := cmd.Process.Signal(signal)
		exitErr := <-exited
		if signal != os.Kill { // A killed server cannot exit cleanly.
			err = errors.Join(err, exitErr)
		}
		if err != nil {
			return fmt.Errorf("%s: %w\n%s", s.Scheme, err, &log)
		}
		return nil
	}

	for !strings.Contains(log.String(), ready) {
		select {
		case err := <-exited:
			return errors.Join(fmt.Errorf("%s exited before it listened:\n%s", s.Scheme, &log), err)
		case <-ctx.Done():
			return errors.Join(ctx.Err(), s.stop())
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// writeCertificate puts a certificate and its key in one file.
func writeCertificate(file string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "loopback"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(24 * time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}

	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	return os.WriteFile(file, text, 0o600)
}

// vacantPort finds a port for a server that cannot pick one itself.
func vacantPort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, listener.Close())
}
