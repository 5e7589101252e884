package cli

import (
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/host/tuning"
)

// checkPoolFiles returns the problems that pool files, sound in themselves, have on the machines.
// labels are by the machines' names.
func checkPoolFiles(files []*config.Config, labels map[string]map[string]string, machines []machine) config.Problems {
	if files == nil {
		return nil
	}
	var problems config.Problems
	switch {
	case len(labels) > 0:
		problems = onEach(machines, func(m machine) config.Problems { return checkSelected(files, labels[m.name], m) })
	case len(files) == 1:
		problems = checkFile(files[0], machines)
	default:
		problems = checkUnmatched(files, machines)
	}
	return append(problems, onEach(machines, machine.notes)...)
}

// checkSelected checks the file that a machine with these labels gets.
func checkSelected(files []*config.Config, labels map[string]string, m machine) config.Problems {
	file, err := config.Select(files, labels)
	switch {
	case err != nil:
		return config.Problems{{Message: err.Error()}}
	case !slices.Contains(files, file):
		const message = "no nodeSelector matches the labels, so such a node gets the default pools; check --node-label"
		return config.Problems{{Message: message, Warning: true}}
	}
	return m.misfits(file)
}

// checkUnmatched is for several files when it is not known which is for which machine. Each file is checked on the
// machines that it fits. Each must fit one of them, and each machine must be fitted by one.
func checkUnmatched(files []*config.Config, machines []machine) (problems config.Problems) {
	fitted := map[string]bool{}
	for _, file := range files {
		suited := slices.DeleteFunc(slices.Clone(machines), func(m machine) bool { return m.misfits(file).Err() != nil })
		for _, m := range suited {
			fitted[m.name] = true
		}
		found := checkFile(file, suited)
		if len(suited) == 0 {
			found = checkUnsuited(file, machines)
		}
		for _, p := range found {
			p.Message = file.File.Name + ": " + p.Message
			problems = append(problems, p)
		}
	}
	return append(problems, onEach(machines, func(m machine) config.Problems {
		if fitted[m.name] {
			return nil
		}
		return config.Problems{{Message: "no pool file fits the machine; give --node-label to see why its own does not"}}
	})...)
}

// checkUnsuited is for a file that fits none of the machines. One machine does not stand for a whole fleet, so
// there a file that is only for some nodes may well be for others.
func checkUnsuited(file *config.Config, machines []machine) config.Problems {
	problems := checkFile(file, machines)
	mayBeForOthers := len(machines) == 1 && file.NodeSelector != nil
	for i := range problems {
		problems[i].Warning = problems[i].Warning || mayBeForOthers
	}
	const advice = "fits no machine that is given; " +
		"if it is for other nodes, add a --host-root of theirs, or choose a file with --node-label"
	return append(problems, config.Problem{Message: advice, Warning: mayBeForOthers})
}

func checkFile(file *config.Config, machines []machine) config.Problems {
	return onEach(machines, func(m machine) config.Problems { return m.misfits(file) })
}

// misfits returns the problems that a pool file has on this machine.
func (m machine) misfits(file *config.Config) config.Problems {
	_, problems := fit(m, file)
	if m.showsTuning() {
		problems = append(problems, tuning.Unsupported(m.host.HostRoot, m.Machine, file)...)
	} else {
		problems = append(problems, tuning.Unbalanced(m.Machine, file)...)
	}
	for _, note := range m.unsupportedQoS(&file.Colocation) {
		problems = append(problems, config.Problem{Line: file.Colocation.Line, Message: note, Warning: true})
	}
	return problems
}

func (m machine) unsupportedQoS(c *config.Colocation) []string {
	if !m.showsTuning() {
		return nil
	}
	return tuning.UnsupportedQoS(m.host.HostRoot, c)
}

// onEach lists once the problems that all machines have, and names the machine of each other problem.
func onEach(machines []machine, problemsOf func(machine) config.Problems) (merged config.Problems) {
	found := make([]config.Problems, len(machines))
	machinesWith := map[config.Problem]int{}
	for i, m := range machines {
		found[i] = problemsOf(m)
		for _, p := range found[i] {
			if machinesWith[p] == i { // all before this one have it
				machinesWith[p]++
			}
		}
	}
	for i, problems := range found {
		for _, p := range problems {
			if machinesWith[p] < len(machines) {
				p.Message = "on " + machines[i].name + ": " + p.Message
			} else if i > 0 {
				continue
			}
			merged = append(merged, p)
		}
	}
	return merged
}
