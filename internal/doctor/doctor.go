// Package doctor checks that a node suits corral, and says how to fix what
// does not. It changes nothing, and runs no program.
package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/render"
	"github.com/corral-nri/corral/internal/status"
)

// Options is what is known before the checks.
type Options struct {
	HostRoot  string
	NRISocket string         // used as given, not under HostRoot
	Report    *status.Report // nil when no daemon answers
	Config    *config.Config // may be nil
}

// Level is how much a finding matters.
type Level = render.Level

// The levels. An error means that corral cannot keep its promises on this node.
const (
	OK      = render.OK
	Warning = render.Warning
	Error   = render.Error
)

// Finding is the result of one check.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// check is the name that its findings go by.
type check string

func (c check) ok(message string) Finding        { return Finding{string(c), OK, message, ""} }
func (c check) warn(message, fix string) Finding { return Finding{string(c), Warning, message, fix} }
func (c check) fail(message, fix string) Finding { return Finding{string(c), Error, message, fix} }

// Check examines the node.
func Check(o Options) []Finding {
	h := newHost(cmp.Or(o.HostRoot, "/"))
	runtime, kubelet := h.runtime(o.Report), h.kubelet()
	cgroups := h.cgroupVersion()
	var socketErr error
	// The runtime logs a failed registration for each knock, so spare it a needless one.
	if o.Report == nil || !o.Report.Connected {
		socketErr = knock(o.NRISocket)
	}
	return slices.Concat(
		[]Finding{
			checkRuntime(runtime),
			checkNRI(runtime, o.NRISocket, socketErr),
			checkCgroups(cgroups, o.Config),
		},
		checkDriver(runtime, kubelet),
		checkSystemd(h, cmp.Or(runtime.cgroupDriver, kubelet.CgroupDriver), cgroups),
		checkKubelet(kubelet),
		checkRivals(h.processes, h.glob(runtime.pluginDir+"/*")),
		checkRequired(runtime),
		checkDaemon(o.Report, h.processes),
		h.unreadable,
	)
}

// Failed reports whether any finding is an error.
func Failed(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Level == Error })
}

// Print draws findings for a person.
func Print(w io.Writer, findings []Finding, style render.Style) error {
	items := make([]render.Item, len(findings))
	for i, f := range findings {
		items[i] = render.Item{Level: f.Level, Name: f.Check, Message: f.Message, Fix: f.Fix}
	}
	return render.Checklist(w, items, style)
}

func checkDaemon(r *status.Report, processes []process) []Finding {
	findings := []Finding{daemonState(r, processes)}
	if r != nil && r.Config.Error != "" {
		findings = append(findings, check("config").warn(
			"the last good pool file stays in force: "+r.Config.Error,
			fmt.Sprintf("correct the file until `corral check %s` passes; corral then loads it", r.Config.Path)))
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
