package doctor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/sysfs"
)

// bootFindings checks pools on a host with 8 CPUs.
func bootFindings(t *testing.T, pools, cmdline, nohzFull, isolated string) []Finding {
	t.Helper()
	root := t.TempDir()
	write := func(path, text string) error { return os.WriteFile(filepath.Join(root, path), []byte(text), 0o644) }
	assert.OK(t,
		sysfs.Write(root, example.Generate(example.Shape{CoresPerSocket: 8, Threads: 1})),
		os.MkdirAll(root+"/proc", 0o755),
		write("proc/cmdline", cmdline),
		write("sys/devices/system/cpu/nohz_full", nohzFull),
		write("sys/devices/system/cpu/isolated", isolated))
	parsed, problems := config.File{Text: "pools: {" + pools + "}"}.Parse()
	assert.OK(t, problems.Err())
	return slices.DeleteFunc(CheckCapture(paths(root), parsed), func(f Finding) bool { return f.Check != "boot" })
}

func TestBootParametersAgainstPools(t *testing.T) {
	const (
		quiet = `cpus: "2-3", kernelWork: away`
		suits = "ok"
	)
	for name, c := range map[string]struct {
		pool, cmdline, nohzFull, isolated string
		want                              []string
	}{
		"no quiet is asked for": {pool: `cpus: "2-3", isolate: true, irqs: away`, isolated: "7"},
		"covered":               {pool: quiet, cmdline: "nohz_full=2-3", nohzFull: "2-3", want: []string{suits}},
		"no parameters": {pool: quiet, want: []string{
			"warning boot: CPUs 2-3 are not in rcu_nocbs either, which nohz_full implies boot with `nohz_full=2-3`"}},
		"only rcu_nocbs": {pool: quiet, cmdline: "rcu_nocbs=2-3", want: []string{
			"warning boot: the tick goes on there boot with `nohz_full=2-3`"}},
		"ignored by the kernel": {pool: quiet, cmdline: "nohz_full=2-3", want: []string{
			"warning boot: CONFIG_NO_HZ_FULL"}},
		"a pool that borrows": {pool: "kernelWork: away", want: []string{
			"warning boot: give the pool a list in `cpus`"}},
		"booted for other CPUs": {
			pool: `cpus: "2-3", isolate: true`, cmdline: "nohz_full=0,3", nohzFull: "0,3",
			want: []string{`warning boot: pool "rt": CPU 2 is not in nohz_full`, "warning boot: CPU 0 is in nohz_full, but"},
		},
		"managed interrupts": {
			pool: quiet + ", irqs: away", cmdline: "nohz_full=2-3 isolcpus=3-4", nohzFull: "2-3", isolated: "3-4",
			want: []string{"warning boot: CPUs 2-3 are not in isolcpus=managed_irq", "warning boot: CPU 4 is in isolcpus, but"},
		},
		"no managed interrupts": {
			pool: quiet + ", irqs: away", cmdline: "nohz_full=2-3 isolcpus=managed_irq,2-3", nohzFull: "2-3",
			want: []string{suits},
		},
	} {
		t.Run(name, func(t *testing.T) {
			findings := bootFindings(t, "rt: {type: exclusive, "+c.pool+"}", c.cmdline, c.nohzFull, c.isolated)
			says := func(f Finding, want string) bool { return want == suits && f.Level == render.OK || matches(f, want) }
			if !slices.EqualFunc(findings, c.want, says) {
				t.Errorf("got %q\nwant %q", findings, c.want)
			}
		})
	}
}

func TestBootFixesAgreeAndLeaveNoWarning(t *testing.T) {
	const (
		a    = `a: {type: exclusive, cpus: "2-3", `
		b    = `b: {type: exclusive, cpus: "4-7", kernelWork: away`
		irqs = ", irqs: away}"
	)
	for _, c := range []struct{ pools, isolated, want, thenTickless, thenIsolated string }{
		{a + "balance: false}, " + b + "}", "", "nohz_full=2-7", "2-7", ""},
		{a + "isolate: true}, " + b + "}", "", "nohz_full=2-7", "2-7", ""},
		{b + irqs, "2-3", "nohz_full=4-7 isolcpus=managed_irq,4-7", "4-7", ""},
		{b + irqs, "2-7", "nohz_full=4-7 isolcpus=managed_irq,domain,4-7", "4-7", "4-7"},
		{a + "balance: false}, " + b + irqs, "2-3",
			"nohz_full=2-7 isolcpus=domain,2-3 isolcpus=managed_irq,4-7", "2-7", "2-3"},
	} {
		t.Run(c.want, func(t *testing.T) {
			before := bootFindings(t, c.pools, "", "", c.isolated)
			disagrees := func(f Finding) bool { return !strings.Contains(f.Fix, "boot with `"+c.want+"`") }
			if len(before) < 2 || slices.ContainsFunc(before, disagrees) {
				t.Errorf("before the reboot: %q", before)
			}
			after := bootFindings(t, c.pools, c.want, c.thenTickless, c.thenIsolated)
			if len(after) != 1 || after[0].Level != render.OK {
				t.Errorf("after the reboot: %q", after)
			}
		})
	}
}
