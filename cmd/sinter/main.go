// Sinter keeps Apache Iceberg tables fast and small, from any MySQL client.
//
// The commands are serve, sql, compactor and version. This package only reads flags,
// the environment and the config file, and wires the catalog, the service and the SQL
// engine together.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sinter/sinter/procedures"
)

func main() {
	ctx, shutDown := context.WithCancelCause(context.Background())
	signalled, stopListening := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(signalled, func() {
		// A second signal ends the process without waiting for the last commits and the cleanup.
		stopListening()
		shutDown(procedures.ErrShutdown)
	})
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run runs a command line, and returns the exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	var profile cpuProfile
	root := &cobra.Command{
		Use:   "sinter",
		Short: "Keep Apache Iceberg tables fast and small, from any MySQL client",
		Long: "Sinter keeps Apache Iceberg tables fast and small, from any MySQL client.\n\n" +
			"A flag such as --memory-limit can also be set as SINTER_MEMORY_LIMIT in the environment,\n" +
			"or as memory-limit in the YAML file that --config names.",
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := configure(cmd); err != nil {
				return err
			}
			return profile.start()
		},
	}
	profile.addFlag(root.PersistentFlags())
	root.AddCommand(serveCommand(), sqlCommand(), compactorCommand(), versionCommand())
	completeFlags(root)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	runErr := root.ExecuteContext(ctx)
	profileErr := profile.stop()
	if err := errors.Join(runErr, profileErr); err != nil {
		root.PrintErrln("sinter:", err)
		return 1
	}
	return 0
}
