package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/status/socket"
)

func fetchReport(ctx context.Context, stateDir string) (*status.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return socket.Client{StateDir: stateDir}.Report(ctx)
}

func statusCommand() *cobra.Command {
	var stateDir, hostRoot string
	cmd := &cobra.Command{Use: "status", Short: "Show who holds which CPU, and what is free", Args: noArguments}
	stateDirFlag(cmd, &stateDir)
	output := outputFlag(cmd)
	oneHostRootFlag(cmd, &hostRoot)
	cmd.Flag("host-root").Usage = hostRootUsage
	watching := cmd.Flags().BoolP("watch", "w", false, "keep showing it, with the use of each CPU, until interrupted")
	interval := cmd.Flags().Duration("interval", time.Second, "the time between two frames of --watch")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *interval < shortestInterval {
			return usageError(cmd, fmt.Errorf("--interval must be %s or more", shortestInterval))
		}
		if isCapture(hostRoot) {
			return usageError(cmd, errors.New("status shows a running host, so --host-root takes no capture"))
		}
		if *watching {
			return watch(cmd, output, hostRoot, stateDir, *interval)
		}
		if cmd.Flags().Changed("interval") {
			return usageError(cmd, errors.New("--interval needs --watch"))
		}
		report, err := fetchReport(cmd.Context(), stateDir)
		if err != nil {
			return err
		}
		return show(cmd, output, report, render.Report)
	}
	return cmd
}
