// Package doctor checks that a node suits corral, and says how to fix what
// does not. It changes nothing, and runs no program.
package doctor

import (
	"cmp"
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
	var listener int
	var socketErr error
	// The runtime logs a failed registration for each knock, so spare it a needless one.
	if connected := o.Report != nil && o.Report.Connected; !connected || h.countRuntimes() > 1 {
		if listener, socketErr = knock(o.NRISocket); connected {
			socketErr = nil
		}
	}
	runtime, kubelet := h.runtime(o.Report, listener), h.kubelet()
	cgroups := h.cgroupVersion()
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
		checkPools(h.root, o.Config, o.Report),
		checkFiles(h.unreadable),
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

func checkFiles(unreadable []fileError) (findings []Finding) {
	for _, e := range unreadable {
		findings = append(findings, check("files").warn("the findings above take no account of "+e.Error(), e.fix()))
	}
	return findings
}
