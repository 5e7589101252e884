//go:build cluster

package suite

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/guestcluster"
	"github.com/corral-nri/corral/test/lab"
)

const daemonSelector = "app.kubernetes.io/component=node"

// loaded has the versions whose images this run has put on the nodes.
var loaded = map[guestcluster.Version]bool{}

func (e *env) load(version guestcluster.Version) guestcluster.Version {
	e.t.Helper()
	if !loaded[version] {
		e.ok(e.LoadImage(e.ctx, version.Image))
		loaded[version] = true
	}
	return version
}

// tested is the version under test, ready to install.
func (e *env) tested() guestcluster.Version {
	e.t.Helper()
	if *usePrevious {
		return e.load(e.opts.Previous())
	}
	return e.load(e.opts.Current())
}

// install installs or upgrades the chart, with its defaults plus values, and returns once corral is ready.
func (e *env) install(values string) {
	e.t.Helper()
	e.ok(e.Install(e.ctx, e.tested(), values))
	e.daemon()
}

func (e *env) daemons() []pod {
	e.t.Helper()
	var list struct{ Items []pod }
	path := "/api/v1/namespaces/" + cluster.Namespace + "/pods?labelSelector=" + url.QueryEscape(daemonSelector)
	e.ok(e.Get(e.ctx, path, &list))
	return list.Items
}

// daemon returns corral's pod on the guest, once it is ready and the only one.
func (e *env) daemon() (daemon pod) {
	e.t.Helper()
	e.eventually(func() error {
		pods := e.daemons()
		if len(pods) != 1 {
			return fmt.Errorf("the guest has %d of corral's pods", len(pods))
		}
		daemon = pods[0]
		return daemon.checkReady()
	})
	return daemon
}

// whileDown runs a part of a scenario with no corral on the guest.
func (e *env) whileDown(run func()) {
	e.t.Helper()
	defer func() {
		e.ok(e.StartDaemon(e.ctx))
		e.daemon()
	}()
	e.ok(e.StopDaemon(e.ctx))
	e.eventually(func() error { return equal("the number of corral's pods", len(e.daemons()), 0) })
	run()
}

// onHost is the command that runs the daemon's own binary outside any container.
func (e *env) onHost(args string) string {
	e.t.Helper()
	return "/proc/" + e.pid(e.daemon().cgroupOf("corral")) + "/root/usr/local/bin/corral " + args
}

// status is the part of `corral status -o json` that the tests read.
type status struct {
	lab.Status
	StandingBack string
	Reserved     string
	Claims       []claimStatus
}

type claimStatus struct{ UID string }

func (e *env) parseStatus(text string) (s status) {
	e.t.Helper()
	e.ok(json.Unmarshal([]byte(text), &s))
	return s
}

func (e *env) status() status {
	e.t.Helper()
	return e.parseStatus(e.shell(e.onHost("status -o json")))
}

func (e *env) daemonLog() (log string) {
	e.t.Helper()
	e.ok(e.Get(e.ctx, e.daemon().path()+"/log?container=corral", &log))
	return log
}

func (e *env) metrics() (text string) {
	e.t.Helper()
	e.ok(e.Get(e.ctx, e.daemon().path()+":9467/proxy/metrics", &text))
	return text
}

// waitAllocatable waits until the guest offers that much of a resource. "0" also stands for none.
func (e *env) waitAllocatable(resource, want string) {
	e.t.Helper()
	e.eventually(func() error {
		var node struct {
			Status struct{ Allocatable map[string]string }
		}
		e.ok(e.Get(e.ctx, "/api/v1/nodes/"+guestcluster.Node, &node))
		return equal(resource, cmp.Or(node.Status.Allocatable[resource], "0"), want)
	})
}

// finding is one line of `corral doctor`.
type finding struct{ Check, Level, Message string }

func (e *env) parseFindings(text string) []finding {
	e.t.Helper()
	var diagnosis struct{ Findings []finding }
	text = strings.ReplaceAll(text, "/var/run/", "/run/") // one folder, by two names
	e.ok(json.NewDecoder(strings.NewReader(text)).Decode(&diagnosis))
	return diagnosis.Findings
}

// requireHostsAnswers requires that doctor and status say the same in corral's pod as on the host.
// It returns doctor's findings.
func (e *env) requireHostsAnswers() []finding {
	e.t.Helper()
	// doctor exits 1 when it finds an error, and kubectl passes that on.
	daemon := e.daemon()
	inPod, _ := e.Command(e.ctx, e.Wrapper("kubectl"), "exec", "--namespace", cluster.Namespace,
		daemon.Metadata.Name, "--container", "corral", "--", "corral", "doctor", "-o", "json").Output()
	findings := e.parseFindings(e.shell(e.onHost("doctor -o json || [ $? = 1 ]")))
	require.NotEmpty(e.t, findings)
	assert.Equal(e.t, findings, e.parseFindings(string(inPod)), "doctor on the host, and in the pod")

	output, err := e.exec(daemon, "corral", "corral", "status", "-o", "json")
	e.ok(err)
	assert.Equal(e.t, e.status(), e.parseStatus(output), "status on the host, and in the pod")
	return findings
}

// assertHealthy fails the test for each error that doctor finds, in the pod or on the host.
func (e *env) assertHealthy() {
	e.t.Helper()
	for _, found := range e.requireHostsAnswers() {
		assert.NotEqual(e.t, "error", found.Level, "%+v", found)
	}
}
