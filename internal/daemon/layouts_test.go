package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/sysfs"
)

const rtPool = "pools: {rt: {type: exclusive, cpus: '2,18'}}"

// exampleHost returns the options of a daemon that awaits its pools on the example machine.
func exampleHost(t *testing.T) Options {
	t.Helper()
	o := Options{HostRoot: t.TempDir(), StateDir: t.TempDir(), AwaitPools: true}
	assert.OK(t, sysfs.Write(o.HostRoot, example.Example()))
	return o
}

func putFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	assert.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.OK(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func loadedLayouts(t *testing.T, o Options) *layouts {
	t.Helper()
	l, err := loadLayout(o)
	assert.OK(t, err)
	return l
}

func sendFiles(l *layouts, files map[string]string) {
	l.setFromAgent(&status.PoolFiles{Source: "ConfigMap a/b", Labels: map[string]string{"role": "rt"}, Files: files})
}

func rtCPUs(l *layouts) string {
	return allocator.New(l.current).Room("rt").CPUs.String()
}

// The release d51526d wrote this fixture.
func TestPoolsOfTheFirstReleaseOpenWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/pools-v1.json")
	assert.OK(t, err)
	o := exampleHost(t)
	putFile(t, o.StateDir, "pools.json", string(stored))
	l := loadedLayouts(t, o)
	assert.Equal(t, "the source", l.status().Path, "ConfigMap corral-system/corral-pools: rt.yaml")
	assert.Equal(t, "the error", l.status().Error, "")
	assert.Equal(t, "pool rt", rtCPUs(l), "2-3,18-19")
	assert.Equal(t, "its namespaces", l.current.Config().Pool("rt").Namespaces, []string{"trading"})
	assert.Equal(t, "the rule's pool", l.current.Config().Rules[0].Use.Pool, "fast")

	l.save()
	again, err := os.ReadFile(l.store.path())
	assert.OK(t, err)
	assert.Equal(t, "the file, stored again", string(again), string(stored))
}

// The chart's pod of that release wrote this one, under a real kubelet.
func TestPoolsOfTheFirstReleasesPodOpenWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/pools-d51526d-pod.json")
	assert.OK(t, err)
	o := exampleHost(t)
	putFile(t, o.StateDir, "pools.json", string(stored))
	l := loadedLayouts(t, o)
	assert.Equal(t, "the source", l.status().Path, "ConfigMap corral-system/corral-pools: pools.yaml")
	assert.Equal(t, "the error", l.status().Error, "")
	assert.Equal(t, "pool rt", rtCPUs(l), "2-3")
	assert.Equal(t, "it isolates", l.current.Config().Pool("rt").Tuning.Isolate, true)
	assert.Equal(t, "pool counted", l.current.Config().Pool("counted").CPUs.String(), "4-7")
}

// That release took such a file for CPU-Pooler's, and its containers still run by it.
func TestStoredMixtureOfFormatsOpensAsBefore(t *testing.T) {
	const mixture = "{nodeSelector: {role: rt}, reserved: {cpus: 0}, pools: {default: {cpus: 1}, exclusive-a: {cpus: 2}}}"
	o := exampleHost(t)
	putFile(t, o.StateDir, "pools.json",
		`{"version":1,"source":"ConfigMap a/b: rt.yaml","file":{"name":"rt.yaml","text":"`+mixture+`"}}`)
	l := loadedLayouts(t, o)
	assert.OK(t, l.rejected)
	assert.Equal(t, "its pool", l.current.Config().Pool("exclusive-a").CPUs.String(), "2")

	sendFiles(l, map[string]string{"rt.yaml": mixture})
	assert.Mentions(t, l.rejected, "give each pool a type")
	assert.Equal(t, "the file in force", l.status().File.Text, mixture)
}

func TestStoredPoolsCountOnlyWhenPoolsAreAwaited(t *testing.T) {
	o := exampleHost(t)
	sendFiles(loadedLayouts(t, o), map[string]string{"pools.yaml": rtPool})
	o.AwaitPools = false
	l := loadedLayouts(t, o)
	l.recallAgain()
	assert.Equal(t, "the pool file", l.status().File.Text, "")
}

func TestWaitingDaemonTakesUpThePoolsThatWereStoredMeanwhile(t *testing.T) {
	o := exampleHost(t)
	acting := loadedLayouts(t, o)
	sendFiles(acting, map[string]string{"pools.yaml": "pools: {}"})
	waiting := loadedLayouts(t, o)
	sendFiles(acting, map[string]string{"pools.yaml": rtPool})
	waiting.recallAgain()
	assert.Equal(t, "pool rt", rtCPUs(waiting), "2,18")
}

func TestDamagedStoredPoolsAreAnnouncedOnce(t *testing.T) {
	o := exampleHost(t)
	l := loadedLayouts(t, o)
	changes := 0
	l.changed = func() { changes++ }
	putFile(t, o.StateDir, "pools.json", "{")
	l.recallAgain()
	l.recallAgain()
	assert.Mentions(t, l.rejected, "pools.json")
	assert.Equal(t, "changes", changes, 1)
}

func TestEmptyEntryLeavesTheLastGoodPools(t *testing.T) {
	selected := map[string]string{"pools.yaml": "pools: {}", "rt.yaml": "nodeSelector: {role: rt}\n" + rtPool}
	for name, c := range map[string]struct{ good, emptied map[string]string }{
		"the only entry":    {map[string]string{"pools.yaml": rtPool}, map[string]string{"pools.yaml": ""}},
		"only a comment":    {map[string]string{"pools.yaml": rtPool}, map[string]string{"pools.yaml": "# none\n"}},
		"under another key": {map[string]string{"a.yaml": rtPool}, map[string]string{"b.yaml": "\n"}},
		"with its selector": {selected, map[string]string{"pools.yaml": "pools: {}", "rt.yaml": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			o := exampleHost(t)
			l := loadedLayouts(t, o)
			sendFiles(l, c.good)
			sendFiles(l, c.emptied)
			assert.Mentions(t, l.rejected, "is empty", "pools: {}")
			assert.Equal(t, "pool rt", rtCPUs(l), "2,18")
			assert.Equal(t, "pool rt after a restart", rtCPUs(loadedLayouts(t, o)), "2,18")

			sendFiles(l, map[string]string{"pools.yaml": "pools: {}"})
			assert.OK(t, l.rejected)
			assert.Equal(t, "the pool file", l.status().File.Text, "pools: {}")
		})
	}
}

func TestGoingBackToTheGoodFileIsAChange(t *testing.T) {
	o := exampleHost(t)
	o.Config = putFile(t, o.HostRoot, "pools.yaml", rtPool)
	l := loadedLayouts(t, o)
	putFile(t, o.HostRoot, "pools.yaml", "pools: [")
	l.reload()
	changes := 0
	l.changed = func() { changes++ }
	putFile(t, o.HostRoot, "pools.yaml", rtPool)
	l.reload()
	l.reload()
	assert.Equal(t, "the error", l.status().Error, "")
	assert.Equal(t, "changes", changes, 1)
}

func TestLayoutHasCaughtUpWhenTheVerdictChanges(t *testing.T) {
	o := exampleHost(t)
	o.KubeletDir = "/data"
	putFile(t, o.HostRoot, "data/cpu_manager_state", `{"policyName":"static"}`)
	l := loadedLayouts(t, o)
	assert.Equal(t, "standing back", l.verdict().StandBack, true)
	l.observe(l.machine(), l.watcher.Poll())
	assert.Equal(t, "tokens at rest", len(l.verdictChanged), 0)

	putFile(t, o.HostRoot, "data/config.yaml", "reservedSystemCPUs: 0-3")
	putFile(t, o.HostRoot, "data/cpu_manager_state", `{"policyName":"none"}`)
	l.apply = func(*allocator.Layout) { assert.Equal(t, "tokens before the layout", len(l.verdictChanged), 0) }
	l.observe(l.machine(), l.watcher.Poll())
	assert.Equal(t, "tokens", len(l.verdictChanged), 1)
	assert.Equal(t, "standing back", l.verdict().StandBack, false)
	assert.Equal(t, "the reserved CPUs", l.current.Reserved().String(), "0-3")
}

func TestUnreadableKubeletConfigIsAWarning(t *testing.T) {
	o := exampleHost(t)
	putFile(t, o.HostRoot, "var/lib/kubelet/cpu_manager_state", `{"policyName":"none"}`)
	l := loadedLayouts(t, o)
	putFile(t, o.HostRoot, "var/lib/kubelet/config.yaml", "reservedSystemCPUs: [")
	l.observe(l.machine(), l.watcher.Poll())
	if warnings := strings.Join(l.status().Warnings, "\n"); !strings.Contains(warnings, "/var/lib/kubelet/config.yaml") {
		t.Errorf("the warnings are %q", warnings)
	}
	sendFiles(l, map[string]string{"pools.yaml": "reserved: {cpus: '0'}"})
	assert.Equal(t, "warnings, once the pool file has reserved CPUs", l.status().Warnings, nil)
}

func TestPreinstalledPluginGetsItsOwnFileOfSeveral(t *testing.T) {
	const configMap = `kind: ConfigMap
data:
  a.yaml: "{nodeSelector: {role: db}, pools: {}}"
  b.yaml: "{nodeSelector: {role: rt}, pools: {}}"
  pools.yaml: "pools: {}"
`
	for want, labels := range map[string]map[string]string{"pools.yaml": nil, "b.yaml": {"role": "rt"}} {
		o := exampleHost(t)
		o.NodeLabels = labels
		l := loadedLayouts(t, o)
		assert.OK(t, l.configure([]byte(configMap)))
		assert.Equal(t, "the file", l.status().File.Name, want)
	}
}

// withUnsavedPools returns layouts that have stored empty pools, and then failed to store the pool rt.
func withUnsavedPools(t *testing.T, o Options) *layouts {
	t.Helper()
	l := loadedLayouts(t, o)
	sendFiles(l, map[string]string{"pools.yaml": "pools: {}"})
	away := filepath.Join(t.TempDir(), "away")
	assert.OK(t, os.Rename(o.StateDir, away))
	sendFiles(l, map[string]string{"pools.yaml": rtPool})
	l.retrySaving()
	assert.OK(t, os.Rename(away, o.StateDir))
	return l
}

func TestPoolsThatCannotBeStoredAreInForceAndStoredLater(t *testing.T) {
	o := exampleHost(t)
	l := withUnsavedPools(t, o)
	assert.Equal(t, "pool rt", rtCPUs(l), "2,18")
	l.use(l.current, nil) // as a hotplug does
	assert.Equal(t, "warnings", len(l.status().Warnings), 1)

	l.retrySaving()
	assert.Equal(t, "warnings, once it is stored", len(l.status().Warnings), 0)
	assert.Equal(t, "pool rt after a restart", rtCPUs(loadedLayouts(t, o)), "2,18")
}

func TestUnsavedPoolsGiveWayOnlyToThoseStoredLater(t *testing.T) {
	o := exampleHost(t)
	l := withUnsavedPools(t, o)
	l.recallAgain()
	assert.Equal(t, "the file, with an older one stored", l.status().File.Text, rtPool)

	const newer = "pools: {rt: {type: exclusive, cpus: '3,19'}}"
	sendFiles(loadedLayouts(t, o), map[string]string{"pools.yaml": newer})
	l.recallAgain()
	assert.Equal(t, "the file, with a newer one stored", l.status().File.Text, newer)
	assert.Equal(t, "warnings", len(l.status().Warnings), 0)
}
