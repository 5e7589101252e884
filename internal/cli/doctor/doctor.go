// Package doctor checks that a node suits corral, and says how to fix what
// does not. It changes nothing, and runs no program.
package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/host/kubelet"
	"github.com/corral-nri/corral/internal/status"
)

// Options is what is known before the checks.
type Options struct {
	status.Paths // NRISocket is used as given, not under HostRoot
	// InPod means that HostRoot is a pod's own root folder.
	InPod  bool
	Report *status.Report // nil when no daemon answers
	Config *config.Config // may be nil
}

// Finding is the result of one check. An error means that corral cannot keep its promises on this node.
type Finding struct {
	Check   string       `json:"check"`
	Level   render.Level `json:"level"`
	Message string       `json:"message"`
	Fix     string       `json:"fix,omitempty"`
}

// check is the name that its findings go by.
type check string

func (c check) ok(message string) Finding {
	return Finding{Check: string(c), Level: render.OK, Message: message}
}

func (c check) warn(message, fix string) Finding {
	return Finding{Check: string(c), Level: render.Warning, Message: message, Fix: fix}
}

func (c check) fail(message, fix string) Finding {
	return Finding{Check: string(c), Level: render.Error, Message: message, Fix: fix}
}

// cpusAre returns "CPU 2 is" or "CPUs 4-7 are".
func cpusAre(cpus bitset.Set) string {
	if cpus.Len() == 1 {
		return fmt.Sprintf("CPU %s is", cpus)
	}
	return fmt.Sprintf("CPUs %s are", cpus)
}

// Check examines the node.
func Check(o Options) []Finding {
	h := newHost(cmp.Or(o.HostRoot, "/"))
	listener, socketErr := h.probeNRI(o)
	runtime := h.runtime(o.Report, listener)
	if why := h.whyUnseen(o.InPod, runtime, o.Report); why != "" {
		// The other checks would pass for lack of evidence.
		unseen := check("host").fail("cannot see the node: "+why, ShowHost)
		return slices.Concat([]Finding{unseen}, checkDaemon(o.Report, h.processes), checkPools(h, nil, o.Report))
	}
	settings := kubelet.Read(kubelet.Source{HostRoot: string(h.Root), Dir: o.KubeletDir})
	cgroups := h.cgroupVersion()
	return slices.Concat(
		[]Finding{
			checkRuntime(runtime),
			checkNRI(runtime, o.NRISocket, socketErr),
			checkCgroups(cgroups, o.Config),
		},
		checkLostCPUs(h),
		checkDriver(runtime, settings),
		checkSystemd(h, cmp.Or(runtime.cgroupDriver, settings.CgroupDriver), cgroups),
		checkKubelet(settings),
		checkRivals(h.processes, h.Glob(runtime.pluginDir+"/*")),
		checkRequired(runtime, h.canIsolate()),
		checkDaemon(o.Report, h.processes),
		checkPools(h, o.Config, o.Report),
		checkBoot(h, o.Config, o.Report),
		checkFiles(slices.Concat(h.unread, settings.Unread)),
	)
}

// Failed reports whether any finding is an error.
func Failed(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Level == render.Error })
}

// Print draws findings for a person.
func Print(w io.Writer, findings []Finding, style render.Style) error {
	items := make([]render.Item, len(findings))
	for i, f := range findings {
		items[i] = render.Item{Level: f.Level, Name: f.Check, Message: f.Message, Fix: f.Fix}
	}
	return render.Checklist(w, items, style)
}
