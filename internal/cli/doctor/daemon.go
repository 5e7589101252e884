package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/host/hostfs"
	"github.com/corral-nri/corral/internal/status"
)

func checkDaemon(r *status.Report, processes []hostfs.Process) []Finding {
	findings := []Finding{daemonState(r, processes)}
	if r == nil {
		return findings
	}
	if r.Config.Error != "" {
		message := "the pool file is rejected, and the last good one stays in force: " + r.Config.Error
		findings = append(findings, check("config").fail(message, fixPoolFile(r.Config.Path)))
	}
	if n := r.Repairs.Contested; n > 0 {
		message := fmt.Sprintf("another writer keeps changing cgroups, %d of them now; `corral status` names them", n)
		fix := "see to the cpu-manager and rivals findings; " +
			"if those are ok, find the writer with `auditctl -w FILE -p w`"
		findings = append(findings, check("drift").fail(message, fix))
	}
	if n := r.Repairs.Failing; n > 0 {
		message := fmt.Sprintf("writes to cgroups fail, %d of them now; `corral status` has the errors", n)
		fix := "run corral as root with /sys/fs/cgroup writable, and widen any parent cgroup that lacks the CPUs"
		findings = append(findings, check("writes").fail(message, fix))
	}
	return findings
}

func fixPoolFile(source string) string {
	if source == "" {
		return "correct the chart's value `pools`, or the ConfigMap that `poolsConfigMap` names"
	}
	return fmt.Sprintf("correct the pool file until `%s` passes; corral then loads it", checkCommand(source))
}

// checkCommand returns the shell command that checks a pool file, which the agent may have sent from a ConfigMap.
func checkCommand(source string) string {
	match := regexp.MustCompile(`^ConfigMap ([^/]+)/([^:]+):`).FindStringSubmatch(source)
	if match != nil {
		return fmt.Sprintf("kubectl -n %s get configmap %s -o yaml | corral check -", match[1], match[2])
	}
	return "corral check '" + strings.ReplaceAll(source, "'", `'\''`) + "'"
}

func daemonState(r *status.Report, processes []hostfs.Process) Finding {
	const c = check("daemon")
	isDaemon := func(p hostfs.Process) bool { return p.Name() == "corral" && slices.Contains(p.Args, "run") }
	switch {
	case r == nil && slices.ContainsFunc(processes, isDaemon):
		return c.fail("corral is running, but its status socket does not answer",
			"run this as root, with the daemon's --state-dir")
	case r == nil:
		return c.fail("corral is not running", "start it: `corral run`, or `systemctl enable --now corral`")
	case r.Mode == status.StandingBack:
		return c.fail("corral stands back, and places nothing: "+r.StandingBack,
			"see to the cpu-manager finding; corral takes over once the kubelet has started with the policy none")
	case r.Mode == status.Standby:
		return c.warn("this corral waits, because another one is in charge of the node", "stop one of the two")
	case r.Mode == status.Waiting:
		return c.fail("corral has no pool file yet, and places nothing",
			"see the node's events, and the log of the container agent")
	case r.Mode == status.Released:
		return c.warn("corral has released the node, and places nothing", "restart it to place containers again")
	case !r.Connected:
		return c.fail("corral is running, but is not connected to the runtime",
			"see to the nri finding, and check the daemon's --nri-socket and its log")
	case r.Mode == status.DryRun:
		return c.warn("corral is connected, but in a dry run it applies nothing", "restart it without the dry run")
	default:
		return c.ok("corral is running and connected")
	}
}
