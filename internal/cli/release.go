package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/daemon"
)

func releaseCommand() *cobra.Command {
	var options daemon.Options
	cmd := &cobra.Command{
		Use:   "release",
		Short: "Give every container all CPUs and its quota back, and undo all host tuning",
		Long: "Give every container all CPUs and its quota back, and undo all host tuning.\n" +
			"A daemon that is running does this itself, and then places nothing until it is restarted.",
		Args: noArguments,
	}
	nriSocketFlag(cmd, &options.NRISocket)
	hostRootFlag(cmd, &options.HostRoot)
	kubeletDirFlag(cmd, &options.KubeletDir)
	stateDirFlag(cmd, &options.StateDir)
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		released, err := daemon.Release(cmd.Context(), options)
		if err != nil {
			return err
		}
		return show(cmd, output, released, drawReleased)
	}
	return cmd
}

func drawReleased(w io.Writer, r daemon.Released, _ render.Style) error {
	_, err := io.WriteString(w, describeRelease(r))
	return err
}

func describeRelease(r daemon.Released) string {
	if r.StandingBack != "" {
		return "No container was unpinned, and all that corral had set is undone. " +
			"It stands back: " + r.StandingBack + "\n"
	}
	text := fmt.Sprintf("Containers released: %d. Host tuning is undone.\n", r.Containers)
	if r.ByDaemon {
		text += "The daemon places nothing more. Stop it for good, or it pins them again when it restarts.\n"
	}
	for _, warning := range r.Warnings {
		text += "Warning: " + warning + ".\n"
	}
	return text
}
