package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/request/koordinator"
)

type checkResult struct {
	File     string          `json:"file"`
	Valid    bool            `json:"valid"`
	Problems config.Problems `json:"problems"`
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate pool files against a machine",
		Long: "Validate pool files against a machine. FILE is a pool file, a ConfigMap, the chart's values or\n" +
			"Helm's output, or - for standard input. Koordinator's ConfigMap is checked too.\n" +
			"Exits 1 on an error, and with --strict on a warning.",
		Example: "  corral check --example pools.yaml\n" +
			"  helm template corral CHART -f values.yaml | corral check --strict --host-root node.tar.gz -",
		Args: oneArgument("a pool file"),
	}
	var roots []string
	var useExample bool
	flags := addHostFlags(cmd)
	hostRootsFlag(cmd, &roots)
	exampleFlag(cmd, &useExample)
	nodeLabels := machineLabelsFlag(cmd)
	strict := strictFlag(cmd)
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		labels, err := nodeLabels.byMachine(roots)
		if err != nil {
			return err
		}
		var machines []machine
		for _, root := range roots {
			m, err := readMachine(flags, root, useExample)
			if err != nil {
				return err
			}
			machines = append(machines, m)
		}
		bundle, ofInput := loadBundle(args[0], cmd.InOrStdin())
		problems := slices.Concat(
			ofInput, checkKatalystDefaults(bundle.Files), checkPoolFiles(bundle.Files, labels, machines))
		for _, root := range roots {
			problems = append(problems, checkNodeLabels(labels[root])...)
		}
		for _, configMap := range bundle.Foreign {
			problems = append(problems, onEach(machines, func(m machine) config.Problems {
				return koordinator.Check(configMap, m.unsupportedQoS)
			})...)
		}
		result := judge(inputName(args[0]), problems, *strict)
		printErr := show(cmd, output, result, drawCheck)
		return verdict(printErr, !result.Valid)
	}
	return cmd
}

func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

func loadBundle(path string, stdin io.Reader) (config.Bundle, config.Problems) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		files, problems := config.LoadAll(path)
		return config.Bundle{Files: files}, problems
	}
	data, err := readInput(path, stdin, config.MaxBundleBytes+1)
	if err != nil {
		return config.Bundle{}, config.Problems{{Message: err.Error()}}
	}
	return config.ParseBundle(filepath.Base(path), data, koordinator.IsConfigMap)
}

func readInput(path string, stdin io.Reader, limit int64) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(io.LimitReader(stdin, limit))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	return io.ReadAll(io.LimitReader(file, limit))
}

func judge(name string, problems config.Problems, strict bool) checkResult {
	problems = append(config.Problems{}, inLineOrder(problems)...) // not null in JSON
	if strict && len(problems) > 0 && problems.Err() == nil {
		problems = append(problems, config.Problem{Message: "--strict lets no warning pass"})
	}
	return checkResult{File: name, Valid: problems.Err() == nil, Problems: problems}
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
	_, err := io.WriteString(w, render.Printable(string(text)))
	return err
}
