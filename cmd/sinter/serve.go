package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/sinter/sinter/sqlengine"
)

// passwordVariable has no flag, which every user of the machine could read.
const passwordVariable = "SINTER_ROOT_PASSWORD"

func serveCommand(opts *options) *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the tables over the MySQL protocol",
		Long: "Serve the tables over the MySQL protocol, to the user root.\n\n" +
			"Root's password is " + passwordVariable + ". Without one, only a loopback address is allowed.",
		Example: "  sinter serve --warehouse ./warehouse\n  mysql -h 127.0.0.1 -u root",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			return opts.withEngine(cmd.Context(), log, func(engine *sqlengine.Engine) error {
				server, err := engine.Listen(sqlengine.ServerConfig{Address: listen, RootPassword: os.Getenv(passwordVariable)})
				if errors.Is(err, sqlengine.ErrNoPassword) {
					return fmt.Errorf("%w; set %s", err, passwordVariable)
				}
				if err != nil {
					return err
				}
				log.Info("listening", "addr", server.Addr().String())
				defer log.Info("stopped")
				return server.Serve(cmd.Context())
			})
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:3306", "the `address` to listen on; port 0 picks a free one")
	return cmd
}
