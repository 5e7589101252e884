package cli

import (
	"os"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/daemon"
)

func runCommand() *cobra.Command {
	var options daemon.Options
	cmd := &cobra.Command{Use: "run", Short: "Place this node's containers, until stopped", Args: cobra.NoArgs}
	configFlag(cmd, &options.Config)
	nriSocketFlag(cmd, &options.NRISocket)
	hostRootFlag(cmd, &options.HostRoot)
	stateDirFlag(cmd, &options.StateDir)
	updates := choiceFlag(cmd, "updates", "", "move neighbours by writing their cgroups, or through the runtime, which is slower", "direct", "reply")
	level := choiceFlag(cmd, "log-level", "", "the least that is logged", "info", "debug", "warn", "error")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options.ReplyOnly = updates.value == "reply"
		parsed, err := logrus.ParseLevel(level.value)
		if err != nil {
			return err
		}
		log := daemon.NewLogQueue(os.Stderr)
		defer log.Flush()
		logrus.SetOutput(log)
		logrus.SetLevel(parsed)
		logrus.WithField("version", buildVersion()).Info("starting")
		return daemon.Run(cmd.Context(), options)
	}
	return cmd
}
