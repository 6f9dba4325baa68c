package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sinter/sinter/cmd/internal/console"
	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine"
)

// passwordVariable holds root's password. There is no flag for it, because every
// user of a machine can read a command line.
const passwordVariable = "SINTER_ROOT_PASSWORD"

// A server holds the flags of the serve command.
type server struct {
	*options
	mysql    sqlengine.ServerConfig
	http     *httpPort
	certFile string
	keyFile  string
	httpTLS  bool
	demo     bool
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the tables over the MySQL protocol",
		Long: "Serve the tables over the MySQL protocol and in a web console, " +
			"and maintain those that have a policy.\n\n" +
			"Root's password is " + passwordVariable + ". Without one, only a loopback address is allowed.\n" +
			"Root makes other accounts with CREATE USER and GRANT.",
		Example: "  sinter serve --demo\n  sinter serve --warehouse ./warehouse\n  mysql -h 127.0.0.1 -u root",
		Args:    cobra.NoArgs,
	}

	flags := cmd.Flags()
	s := &server{
		options: newOptions(flags, service.Server),
		http:    newHTTPPort(flags, "127.0.0.1:8306", "the console, metrics and health checks"),
	}
	flags.StringVar(&s.mysql.Address, "listen", "127.0.0.1:3306",
		"the `address` for MySQL clients; port 0 picks a free one")
	flags.StringVar(&s.certFile, "tls-cert", "",
		"the PEM `file` of the server's certificate (default: a self-signed one, kept in the state)")
	flags.StringVar(&s.keyFile, "tls-key", "", "the PEM `file` of that certificate's key")
	flags.BoolVar(&s.httpTLS, "http-tls", false, "serve --http as HTTPS, with that certificate")
	flags.BoolVar(&s.mysql.RequireTLS, "require-tls", false, "refuse clients that do not use TLS; implies --http-tls")
	flags.IntVar(&s.mysql.MaxConnections, "max-connections", sqlengine.DefaultMaxConnections,
		"how many clients may be logged in; an administrator gets one more")
	flags.DurationVar(&s.mysql.LoginTimeout, "login-timeout", sqlengine.DefaultLoginTimeout,
		"the time that a client has to log in")
	flags.BoolVar(&s.demo, "demo", false, "serve sample tables that keep being written, in a temporary warehouse")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return s.run(cmd) }
	return cmd
}

func (s *server) run(cmd *cobra.Command) (err error) {
	if s.mysql.MaxConnections < 1 || s.mysql.LoginTimeout <= 0 {
		return errors.New("--max-connections and --login-timeout must be above 0")
	}
	s.mysql.Certificate, err = loadCertificate(s.certFile, s.keyFile)
	if err != nil {
		return err
	}
	s.mysql.RootPassword, err = expandSecrets(passwordVariable, os.Getenv(passwordVariable))
	if err != nil {
		return err
	}

	if s.demo {
		var remove func() error
		remove, err = s.prepareDemo(cmd.Flags())
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, remove()) }()
	}
	return s.withEngine(cmd, func(engine *sqlengine.Engine, svc *service.Service) error {
		return s.serve(cmd.Context(), engine, svc)
	})
}

// serve opens the ports, and runs them and the service until ctx ends.
func (s *server) serve(ctx context.Context, engine *sqlengine.Engine, svc *service.Service) error {
	mysql, err := engine.Listen(s.mysql)
	if errors.Is(err, sqlengine.ErrNoPassword) {
		return fmt.Errorf("%w; set %s", err, passwordVariable)
	}
	if err != nil {
		return err
	}

	onlyLocal := s.mysql.RootPassword == ""
	if err := s.http.listen(s.options, svc, onlyLocal); err != nil {
		return err
	}
	if s.httpTLS || s.mysql.RequireTLS {
		s.http.cfg.Certificate, err = s.certificate(ctx, svc)
		if err != nil {
			return err
		}
	}
	pages := console.New(console.Config{
		Catalog:      s.service.Catalog,
		Service:      svc,
		Engine:       engine,
		Health:       s.http.cfg.Health,
		RootPassword: s.mysql.RootPassword,
		Log:          s.log,
	})
	defer pages.Close()
	s.http.cfg.Console = pages

	tasks := []task{svc.Run, mysql.Serve}
	if s.demo {
		keepWriting, err := s.startDemo(ctx, engine)
		if err != nil {
			return err
		}
		tasks = append(tasks, keepWriting)
	}
	s.log.Info("listening", "addr", mysql.Addr().String())
	tasks = append(tasks, s.http.tasks()...)
	return s.runTasks(ctx, tasks)
}

// certificate returns the certificate that the flags give, or else the state's self-signed one.
func (s *server) certificate(ctx context.Context, svc *service.Service) (*tls.Certificate, error) {
	if s.mysql.Certificate != nil {
		return s.mysql.Certificate, nil
	}
	generated, err := accounts.Of(svc).Certificate(ctx)
	if err != nil {
		return nil, err
	}
	return &generated, nil
}

// loadCertificate returns nil if neither file is given.
func loadCertificate(certFile, keyFile string) (*tls.Certificate, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil //nolint:nilnil // The server then makes its own.
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("--tls-cert and --tls-key go together; give both or neither")
	}
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
	}
	return &certificate, nil
}
