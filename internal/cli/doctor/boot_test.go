package doctor

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/sysfs"
)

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
			"warning boot: CPU 2-3 is not in rcu_nocbs either, which nohz_full implies boot with nohz_full=2-3"}},
		"only rcu_nocbs": {pool: quiet, cmdline: "rcu_nocbs=2-3", want: []string{
			"warning boot: the tick interrupts it boot with nohz_full=2-3"}},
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
			want: []string{"warning boot: isolcpus=managed_irq,domain,2-4", "warning boot: CPU 4 is in isolcpus, but"},
		},
		"no managed interrupts": {
			pool: quiet + ", irqs: away", cmdline: "nohz_full=2-3 isolcpus=managed_irq,2-3", nohzFull: "2-3",
			want: []string{suits},
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			write := func(path, text string) error { return os.WriteFile(filepath.Join(root, path), []byte(text), 0o644) }
			assert.OK(t,
				sysfs.Write(root, example.Generate(example.Shape{CoresPerSocket: 8, Threads: 1})),
				os.MkdirAll(root+"/proc", 0o755),
				write("proc/cmdline", c.cmdline),
				write("sys/devices/system/cpu/nohz_full", c.nohzFull),
				write("sys/devices/system/cpu/isolated", c.isolated))
			pools, problems := config.File{Text: "pools: {rt: {type: exclusive, " + c.pool + "}}"}.Parse()
			assert.OK(t, problems.Err())

			findings := slices.DeleteFunc(CheckCapture(paths(root), pools), func(f Finding) bool { return f.Check != "boot" })
			says := func(f Finding, want string) bool { return want == suits && f.Level == render.OK || matches(f, want) }
			if !slices.EqualFunc(findings, c.want, says) {
				t.Errorf("got %q\nwant %q", findings, c.want)
			}
		})
	}
}
