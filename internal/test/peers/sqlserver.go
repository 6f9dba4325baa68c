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
	Scheme         string // as Java spells it
	Addr           string
	User, Password string // of an administrator
	Database       string
	Certificate    string // a file, which signs itself for 127.0.0.1

	store Place
	stop  func() error
}

func newSQLServer(scheme, user, database, dir string, store Place) (_ *SQLServer, port string, err error) {
	port, err = vacantPort()
	s := &SQLServer{
		Scheme: scheme, Addr: "127.0.0.1:" + port, User: user, Password: rand.Text(), Database: database,
		Certificate: filepath.Join(dir, certificateFile), store: store,
	}
	return s, port, errors.Join(err, writeCertificate(s.Certificate))
}

// Place returns the store with its catalog in the server. Sinter and Spark get the same settings.
func (s *SQLServer) Place() Place {
	uri := fmt.Sprintf("jdbc:%s://%s/%s?user=%s", s.Scheme, s.Addr, s.Database, s.User)
	return s.store.With(uri, map[string]string{"jdbc.password": s.Password}, map[string]string{"type": "jdbc", "uri": uri, "jdbc.password": s.Password})
}

// Close stops the server, and removes its files.
func (s *SQLServer) Close() error {
	return errors.Join(s.stop(), os.RemoveAll(filepath.Dir(s.Certificate)))
}

// start returns once the server has logged that it is ready. The signal is to stop it.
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
		if exit := <-exited; signal != os.Kill {
			err = errors.Join(err, exit)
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
		Subject: pkix.Name{CommonName: "loopback"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	certificate, err1 := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, err2 := x509.MarshalPKCS8PrivateKey(key)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	return errors.Join(err1, err2, os.WriteFile(file, text, 0o600))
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
