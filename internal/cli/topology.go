package cli

import (
	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/render"
)

func topologyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "topology", Short: "Draw the machine", Args: noArguments}
	machine, output := addMachineFlags(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		m, err := machine.read()
		if err != nil {
			return err
		}
		return show(cmd, output, m, render.Topology)
	}
	return cmd
}
