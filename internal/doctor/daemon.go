package doctor

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/tune"
	"github.com/corral-nri/corral/topology"
)

func checkDaemon(r *status.Report, processes []process) []Finding {
	findings := []Finding{daemonState(r, processes)}
	if r == nil {
		return findings
	}
	if r.Config.Error != "" {
		findings = append(findings, check("config").warn(
			"the last good pool file stays in force: "+r.Config.Error,
			fmt.Sprintf("correct the file until `corral check %s` passes; corral then loads it", r.Config.Path)))
	}
	if n := r.Repairs.Contested; n > 0 {
		findings = append(findings, check("drift").fail(fmt.Sprintf("another writer keeps changing cgroups, %d of them now; `corral status` names them", n),
			"see to the cpu-manager and rivals findings; if those are ok, find the writer with `auditctl -w FILE -p w`"))
	}
	if n := r.Repairs.Failing; n > 0 {
		findings = append(findings, check("writes").fail(fmt.Sprintf("writes to cgroups fail, %d of them now; `corral status` has the errors", n),
			"run corral as root with /sys/fs/cgroup writable, and widen any parent cgroup that lacks the CPUs"))
	}
	return findings
}

// checkPools reports the pool options that the host cannot honour.
func checkPools(hostRoot string, pools *config.Config, r *status.Report) (findings []Finding) {
	var warnings []string
	if pools == nil && r != nil {
		warnings = r.Config.Warnings // the daemon's file is out of reach, as in a container
	} else if m, err := topology.Read(hostRoot); err == nil && pools != nil {
		for _, p := range tune.Unsupported(hostRoot, m, pools) {
			warnings = append(warnings, p.String())
		}
	}
	for _, warning := range warnings {
		findings = append(findings, check("pools").warn(warning, "change the pool file, or give the host what it lacks"))
	}
	return findings
}

func daemonState(r *status.Report, processes []process) Finding {
	const c = check("daemon")
	isDaemon := func(p process) bool { return p.name() == "corral" && slices.Contains(p.args, "run") }
	switch {
	case r == nil && slices.ContainsFunc(processes, isDaemon):
		return c.fail("corral is running, but its status socket does not answer", "run this as root, with the daemon's --state-dir")
	case r == nil:
		return c.fail("corral is not running", "start it: `corral run`, or `systemctl enable --now corral`")
	case r.Mode == status.Standby:
		return c.warn("this corral waits, because another one is in charge of the node", "stop one of the two")
	case r.Mode == status.Waiting:
		return c.fail("corral has no pool file yet, and places nothing", "see the node's events, and the log of the container agent")
	case r.Mode == status.Released:
		return c.warn("corral has released the node, and places nothing", "restart it to place containers again")
	case !r.Connected:
		return c.fail("corral is running, but is not connected to the runtime", "see to the nri finding, and check the daemon's --nri-socket and its log")
	case r.Mode == status.DryRun:
		return c.warn("corral is connected, but in a dry run it applies nothing", "restart it without the dry run")
	default:
		return c.ok("corral is running and connected")
	}
}
