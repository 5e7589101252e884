package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/base/suggest"
)

// perMachine is the values of a repeated flag, each for all machines or, after "MACHINE:", for one.
type perMachine struct {
	flag   string
	values []string
}

func perMachineFlag(cmd *cobra.Command, name, usage string) *perMachine {
	f := &perMachine{flag: "--" + name}
	cmd.Flags().StringArrayVar(&f.values, name, nil, usage+"; MACHINE is a --host-root")
	return f
}

// split returns each machine's values without their prefix. Its own come last, so that they win.
func (f *perMachine) split(roots []string) (map[string][]string, error) {
	var common []string
	own := map[string][]string{}
	for _, value := range f.values {
		root, rest := cutMachine(value, roots)
		key, _, _ := strings.Cut(rest, "=")
		switch colon := strings.LastIndex(key, ":"); {
		case colon >= 0:
			return nil, fmt.Errorf("%s %s: there is no --host-root %s; %s",
				f.flag, suggest.Quote(value), suggest.Quote(key[:colon]), suggest.FixName(key[:colon], roots))
		case root == "":
			common = append(common, rest)
		default:
			own[root] = append(own[root], rest)
		}
	}
	values := map[string][]string{}
	for _, root := range roots {
		values[root] = append(append(values[root], common...), own[root]...)
	}
	return values, nil
}

// cutMachine takes the longest root that the value starts with, since a path may have a colon.
func cutMachine(value string, roots []string) (root, rest string) {
	rest = value
	for _, candidate := range roots {
		after, found := strings.CutPrefix(value, candidate+":")
		if found && len(candidate) > len(root) {
			root = candidate
			rest = after
		}
	}
	return root, rest
}

// machineLabels is --node-label, for a command that takes several machines.
type machineLabels struct{ *perMachine }

func machineLabelsFlag(cmd *cobra.Command) machineLabels {
	return machineLabels{perMachineFlag(cmd, "node-label", "the nodes' `labels`, as [MACHINE:]KEY=VALUE,...")}
}

// byMachine has no entry for a machine that was given no label.
func (f machineLabels) byMachine(roots []string) (map[string]map[string]string, error) {
	values, err := f.split(roots)
	if err != nil {
		return nil, err
	}
	byRoot := map[string]map[string]string{}
	for _, root := range roots {
		if len(values[root]) == 0 {
			continue
		}
		byRoot[root] = map[string]string{}
		for label := range strings.SplitSeq(strings.Join(values[root], ","), ",") {
			key, value, found := strings.Cut(label, "=")
			key = strings.TrimSpace(key)
			if !found || key == "" || strings.Contains(key, ":") {
				return nil, fmt.Errorf("%s: %s is no label; write KEY=VALUE, and repeat the flag for each machine",
					f.flag, suggest.Quote(label))
			}
			byRoot[root][key] = strings.TrimSpace(value)
		}
	}
	return byRoot, nil
}
