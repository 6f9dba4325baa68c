package main

import (
	"github.com/spf13/cobra"

	"github.com/sinter/sinter/procedures/service"
)

func compactorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compactor",
		Short: "Run maintenance jobs, apart from the server",
		Long: "Check the tables that have a policy, " +
			"and run the jobs of every server and script that shares the state.\n\n" +
			"While a compactor is alive, servers leave their jobs to it, unless compaction_service is OFF.",
		Example: "  sinter compactor --warehouse ./warehouse\n" +
			"  SINTER_STATE=postgres://sinter@db.example.com/sinter sinter compactor --warehouse /mnt/lake",
		Args: cobra.NoArgs,
	}
	opts := newOptions(cmd.Flags(), service.Compactor)
	port := newHTTPPort(cmd.Flags(), noHTTP, "metrics and health checks")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return opts.withService(cmd, func(svc *service.Service) error {
			if err := port.listen(opts, svc, false); err != nil {
				return err
			}
			tasks := append(port.tasks(), svc.Run)
			opts.log.Info("started")
			return opts.runTasks(cmd.Context(), tasks)
		})
	}
	return cmd
}
