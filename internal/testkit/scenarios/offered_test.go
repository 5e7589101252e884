package scenarios

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/status/socket"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func (n *node) agent() socket.Client { return socket.Client{StateDir: n.corral.StateDir} }

func (n *node) offer(text string) {
	n.t.Helper()
	assert.OK(n.t, n.agent().SetPools(n.t.Context(), status.PoolFiles{
		Source: "ConfigMap a/b",
		Labels: map[string]string{"role": "rt"},
		Files:  map[string]string{"pools.yaml": "pools: {}", "rt.yaml": "nodeSelector: {role: rt}\n" + text},
	}))
}

func TestAwaitedPoolsAdoptWhatTheDefaultsWouldUndo(t *testing.T) {
	n := bareNode(t, plain, small())
	c := n.run(n.pod(""), pinned("5,13", whole(2)))
	n.corral.Config = ""
	n.corral.AwaitPools = true
	n.corral.Launch()
	assert.OK(t, n.corral.AwaitStatus(func(r *status.Report) bool { return r.Mode == status.Waiting }))
	n.offer("pools: {rt: {type: exclusive, cpus: 99}}")
	assert.Equal(t, "connections after a bad file", n.Syncs(), 0)
	n.offer("rules: [{match: {wholeCPUs: true}, use: exclusive}]")
	assert.OK(t, n.corral.AwaitStatus(func(r *status.Report) bool { return r.Connected }))
	assert.Equal(t, "its own CPUs", n.statusOf(c).ExclusiveCPUs.String(), "5,13")
}

func TestLastGoodPoolsOutlastABadFileAndAReboot(t *testing.T) {
	n := bareNode(t, plain, small())
	n.corral.Config = ""
	n.start()
	n.offer(`pools: {rt: {type: exclusive, cpus: "6-7,14-15"}}`)
	n.offer("pools: {rt: {type: exclusive, cuont: 2}}")
	config := n.status().Config
	contains(t, "the error", config.Error, "rt.yaml: line 2")
	assert.Equal(t, "the file in force", config.Path, "ConfigMap a/b: rt.yaml")
	assert.OK(t, n.corral.Stop())
	n.writeHostFile("proc/sys/kernel/random/boot_id", "another")
	n.corral.AwaitPools = true
	n.start()
	n.runsOn(n.run(n.pod("rt"), whole(4)), "6-7,14-15")
}

func TestStoredPoolsOfFormat1Open(t *testing.T) {
	n := bareNode(t, plain, small())
	n.corral.Config = ""
	n.corral.AwaitPools = true
	stored := `{"version":1,"source":"ConfigMap a/b: poolconfig-a",` +
		`"file":{"name":"poolconfig-a","text":"pools: {default: {cpus: 3}}"}}`
	assert.OK(t, os.MkdirAll(n.corral.StateDir, 0o700))
	assert.OK(t, os.WriteFile(filepath.Join(n.corral.StateDir, "pools.json"), []byte(stored), 0o600))
	n.runsOn(n.start().shared(), "3")
}

func TestAgentCannotOverruleTheConfigFlag(t *testing.T) {
	n := newNode(t, plain)
	assert.Mentions(t, n.agent().SetPools(t.Context(), status.PoolFiles{}), "--config")
}

func TestWatcherHearsOfPlacementsAndRefusals(t *testing.T) {
	n := newNode(t, plain)
	heard := make(chan *status.Report)
	watch := func(after uint64) {
		report, _ := n.agent().ReportAfter(t.Context(), after)
		heard <- report
	}
	pod := n.pod("exclusive", "large", "exclusive")
	go watch(n.status().Revision)
	ended := n.run(pod, whole(2))
	assert.OK(t, ended.Stop())
	<-heard
	n.shared()
	report := n.status()
	assert.Equal(t, "placements, of which the default is none", len(report.Placements), 1)
	assert.Equal(t, "the CPUs of a container that has ended", report.Placements[0].CPUs.String(), ended.First.CPUs)

	go watch(report.Revision)
	_, err := pod.Run(named("large", whole(64)))
	assert.Mentions(t, err, "refused")
	after := <-heard
	if after.Revision == report.Revision || len(after.Refusals) != 1 {
		t.Fatalf("the watcher got revision %d, and the refusals %v", after.Revision, after.Refusals)
	}
}

func TestFileWithoutADefaultPoolMovesRunningContainersOffTheExclusiveCores(t *testing.T) {
	n := bareNode(t, plain, small())
	n.corral.Config = ""
	c := n.start().shared()
	n.offer("pools: {exclusive: {cpus: 3}}")
	assert.OK(t, n.Nudge())
	n.movesTo(c, "0-2,4-10,12-15")
}
