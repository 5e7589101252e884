package tuning

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/host/resctrl"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/topology"
)

const everyOption = `pools:
  rt: {type: exclusive, isolate: true, irqs: away, maxWakeLatency: 10us, governor: performance, rdtClass: gold}
colocation:
  classes: {batch: {cache: {endPercent: 30}}}`

func parse(t *testing.T, poolFile string) *config.Config {
	t.Helper()
	cfg, problems := config.Parse([]byte(poolFile))
	assert.OK(t, problems.Err())
	return cfg
}

func fourCPUs() *topology.Machine { return &topology.Machine{Online: cpuset.New(0, 1, 2, 3)} }

func hostWithEverything(t *testing.T) *host {
	h := newHost(t)
	h.write("sys/fs/cgroup/cgroup.controllers", "cpuset")
	h.write("sys/fs/cgroup/cpuset.cpus.isolated", "")
	h.write(resctrl.Mount+"/info/last_cmd_status", "ok")
	return h
}

// expectWarnings wants one warning for each phrase, in order.
func expectWarnings(t *testing.T, problems config.Problems, phrases ...string) {
	t.Helper()
	assert.OK(t, problems.Err())
	if len(problems) != len(phrases) {
		t.Fatalf("got %v, want %q", problems, phrases)
	}
	for i, phrase := range phrases {
		assert.Mentions(t, errors.New(problems[i].String()), phrase)
	}
}

func TestUnsupported(t *testing.T) {
	cfg := parse(t, everyOption)
	bare := Unsupported(t.TempDir(), fourCPUs(), cfg)
	expectWarnings(t, bare, "isolate", "irqs", "maxWakeLatency", "governor", "rdtClass")
	assert.Equal(t, "line", bare[0].Line, 2)

	h := hostWithEverything(t)
	expectWarnings(t, Unsupported(h.root, fourCPUs(), cfg))
	h.write(cpuDir+"/cpufreq/policy0/scaling_available_governors", "powersave schedutil")
	expectWarnings(t, Unsupported(h.root, fourCPUs(), cfg), "only: powersave schedutil")
}

func TestIsolateOnAnEarlyKernel(t *testing.T) {
	h := hostWithEverything(t)
	for release, warnings := range map[string][]string{
		"6.7.0":                 {"before Linux 6.11"},
		"6.8.0-51-generic":      {"before Linux 6.11"},
		"6.10.14":               {"before Linux 6.11"},
		"6.11.0":                nil,
		"7.8.1":                 nil,
		"5.14.0-570.el9.x86_64": nil,
	} {
		h.write("proc/sys/kernel/osrelease", release)
		expectWarnings(t, Unsupported(h.root, fourCPUs(), parse(t, everyOption)), warnings...)
	}
}

func TestSeveralIsolatedCPUsAreNeverBalanced(t *testing.T) {
	m := fourCPUs()
	m.Isolated = cpuset.New(2, 3)
	for cpus, warnings := range map[string][]string{
		"cpus: isolated": {"never balances threads among CPU 2-3"},
		"cpus: 1-3":      {"never balances threads among CPU 2-3"},
		"cpus: '3'":      nil,
		"count: 1":       nil,
	} {
		cfg := parse(t, "pools: {rt: {type: exclusive, "+cpus+"}}")
		expectWarnings(t, Unsupported(t.TempDir(), m, cfg), warnings...)
	}
}

func TestOnlyTheDaemonIsWarnedOfItsRights(t *testing.T) {
	h := hostWithEverything(t)
	cfg := parse(t, everyOption)
	var denied, unsupported config.Problems
	look := func() {
		denied = Denied(h.root, fourCPUs(), cfg)
		unsupported = Unsupported(h.root, fourCPUs(), cfg)
	}
	asInThePod(t, look)
	expectWarnings(t, denied) // plain files need no capability

	for _, file := range []string{defaultAffinity, latency(0), governor(0), resctrl.Mount} {
		assert.OK(h, os.Chmod(filepath.Join(h.root, file), 0o555))
		t.Cleanup(func() { assert.OK(h, os.Chmod(filepath.Join(h.root, file), 0o755)) })
	}
	asInThePod(t, look)
	expectWarnings(t, denied, "irqs", "maxWakeLatency", "governor", "/sys/fs/resctrl; set the chart's daemon.hostTuning")
	expectWarnings(t, unsupported)
}

func TestCacheClassesNeedTheHostsPidNamespace(t *testing.T) {
	h := hostWithEverything(t)
	h.write("proc/self/status", "NSpid:\t4711\t1")
	expectWarnings(t, Denied(h.root, fourCPUs(), parse(t, everyOption)), "pid namespace")
}

func TestKeysThatOnlyPodsOrRulesSetAreCheckedToo(t *testing.T) {
	cfg := parse(t, `pools: {rt: {type: exclusive, allow: [smt, kernelWork, governor]}}
rules: [{match: {namespaces: [a]}, use: {pool: rt, irqs: away}}]`)
	expectWarnings(t, Unsupported(t.TempDir(), fourCPUs(), cfg),
		"irqs, which a rule sets,", "kernelWork, which pods may set,", "governor, which pods may set,")

	k := newKernel(t)
	expectWarnings(t, Unsupported(k.root, fourCPUs(), cfg))
	expectWarnings(t, Denied(k.root, fourCPUs(), cfg))
	k.write("proc/self/status", "NSpid:\t4711\t1")
	expectWarnings(t, Denied(k.root, fourCPUs(), cfg), "hides the kernel's threads")
}

func TestWarningsSayWhomRequireTuningRefuses(t *testing.T) {
	const pool = "pools: {rt: {type: exclusive, %s}}\n"
	const rule = "rules: [{use: {pool: rt, requireTuning: true}}]"
	for file, end := range map[string]string{
		fmt.Sprintf(pool, "governor: performance"):                      "no frequency driver",
		fmt.Sprintf(pool, "governor: performance, requireTuning: true"): "refuses every container of the pool",
		fmt.Sprintf(pool, "governor: performance") + rule:               "refuses every container of the rule on line 2",
		fmt.Sprintf(pool, "allow: [governor], requireTuning: true"):     "refuses a container that sets it",
	} {
		problems := Unsupported(t.TempDir(), fourCPUs(), parse(t, file))
		expectWarnings(t, problems, end)
		assert.Equal(t, "whether it ends with "+end, strings.HasSuffix(problems[0].Message, end), true)
	}
}
