package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/render"
	"github.com/corral-nri/corral/internal/tune"
)

type checkResult struct {
	File     string          `json:"file"`
	Valid    bool            `json:"valid"`
	Problems config.Problems `json:"problems"`
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a pool file, bare or in a ConfigMap, against a machine",
		Long:  "Validate a pool file, bare or in a ConfigMap, against a machine.\nExits 1 on an error, and 0 on warnings.",
		Args:  oneArgument("a pool file"),
	}
	machine, output := addMachineFlags(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		m, err := machine.read()
		if err != nil {
			return err
		}
		files, problems := config.LoadAll(args[0])
		for _, cfg := range files {
			_, misfits := fit(m, cfg)
			if problems = append(problems, misfits...); !machine.example {
				problems = append(problems, tune.Unsupported(machine.hostRoot, m, cfg)...)
			}
		}
		problems = inLineOrder(problems)
		result := checkResult{args[0], problems.Err() == nil, append(config.Problems{}, problems...)}
		return verdict(show(cmd, output, result, drawCheck), !result.Valid)
	}
	return cmd
}

func drawCheck(w io.Writer, result checkResult, _ render.Style) error {
	var text []byte
	for _, p := range result.Problems {
		level := "error"
		if p.Warning {
			level = "warning"
		}
		text = fmt.Appendf(text, "%s: %s: %s\n", result.File, level, p)
	}
	if result.Valid {
		text = fmt.Appendf(text, "%s: valid\n", result.File)
	}
	_, err := io.WriteString(w, printable(string(text)))
	return err
}
