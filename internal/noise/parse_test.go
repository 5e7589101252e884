package noise

import (
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestStatOfAThreadWithAnyName(t *testing.T) {
	const rest = " R 2 0 0 0 -1 69238880 0 0 0 0 3 9 0 0 20 0 1 0 1234 0 0 18446744073709551615 " +
		"0 0 0 0 0 0 0 2147483647 0 1 0 0 17 5 0 0 0 0 0 0 0 0 0 0 0 0 0"
	for _, name := range []string{"sshd", "", "a b", "x) S 1 (", "two\nlines", "\x1b[2J\xff"} {
		got, err := ParseStat("77 (" + name + ")" + rest)
		assert.OK(t, err)
		want := Stat{Name: name, Runnable: true, Flags: 69238880, Started: 12340 * time.Millisecond, CPU: 5}
		assert.Equal(t, name, got, want)
	}
	for _, text := range []string{"", "77 (cut) S 1 2", "77 )(" + rest} {
		_, err := ParseStat(text)
		assert.Mentions(t, err, "format")
	}
}

func TestOtherFilesOfAThread(t *testing.T) {
	work, err := ParseWork("5000 70 3\n")
	assert.OK(t, err)
	assert.Equal(t, "work", work, Work{Ran: 5000, Waited: 70, Runs: 3})

	allowed, err := ParseAllowed("Name:\tapp\nCpus_allowed:\t0c\nCpus_allowed_list:\t2-3\nMems_allowed_list:\t0")
	assert.OK(t, err)
	assert.Equal(t, "allowed", allowed.String(), "2-3")

	const heading = "x\nse.nr_migrations:0\n (7, #threads: 1)\n-----\n"
	assert.Equal(t, "moves", ParseMoves(heading+"se.nr_migrations     :     41\nnr_switches : 9"), new(uint64(41)))
	assert.Equal(t, "moves without the file", ParseMoves(""), nil)
}

func TestKinds(t *testing.T) {
	const bound = flagKernelThread | flagNoSetAffinity
	for _, c := range []struct {
		name    string
		flags   uint64
		allowed bitset.Set
		want    Kind
	}{
		{"ksoftirqd/2", 0, bitset.Of(2), User},
		{"ksoftirqd/2", bound, bitset.Of(2), PerCPU},
		{"kworker/2:1H-kblockd", bound | flagWorkqueueWorker, bitset.Of(2), PerCPU},
		{"kworker/u8:0-writeback", bound | flagWorkqueueWorker, bitset.Of(2), Workqueue},
		{"kworker/R-mm_percpu_wq", bound | flagWorkqueueWorker, bitset.Of(0, 2), Workqueue},
		{"irq/41-eth0", bound, bitset.Of(2), IRQ},
		{"kswapd0", flagKernelThread, bitset.Of(2), Kernel},
	} {
		thread := Thread{Stat: Stat{Name: c.name, Flags: c.flags}, Allowed: c.allowed}
		assert.Equal(t, c.name, thread.kind(), c.want)
	}
}

func TestCountersOfCPUs(t *testing.T) {
	cpus := bitset.Of(1, 10, 11)
	times, err := ParseCPUTimes("cpu  9 9 9 9 9 9 9 9 0 0\ncpu0 9 9 9 9 9 9 9 9 0 0\n"+
		"cpu1 9 9 9 100 20 9 9 3 0 0\ncpu10 9 9 9 4 0 9 9 1 0 0\nintr 5 0\n", cpus)
	assert.OK(t, err)
	want := CPUTimes{Online: bitset.Of(1, 10), Idle: 1240 * time.Millisecond, Stolen: 40 * time.Millisecond}
	assert.Equal(t, "times", times, want)

	runs, err := ParseCPURuns("version 16\ntimestamp 4\ncpu0 0 0 0 0 0 0 7 7 500\ndomain0 3 0 0\n"+
		"cpu1 0 0 0 0 0 0 7 7 30\ncpu10 0 0 0 0 0 0 7 7 4\n", cpus)
	assert.OK(t, err)
	assert.Equal(t, "runs", runs, 34)

	_, err = ParseCPUTimes("cpu1 1 2\n", cpus)
	assert.Mentions(t, err, "format")
}

func TestInterruptsThatHaveRisen(t *testing.T) {
	// CPU 1 is offline.
	cpus := bitset.Of(2, 3)
	before, err := ParseTable(`   CPU0 CPU2 CPU3
 11:  5  100         100  GICv3 27 Level     arch_timer
 40:  5  4294967290  0    ITS-MSI 1 Edge     wraps
 41:  5  900         0    ITS-MSI 2 Edge     old
 42:  5  7           7    ITS-MSI 3 Edge     elsewhere
Err:  0
`, cpus)
	assert.OK(t, err)
	after, err := ParseTable(`   CPU0 CPU2 CPU3
 11:  9  150  125  GICv3 27 Level     arch_timer
 40:  9  4    0    ITS-MSI 1 Edge     wraps
 41:  9  3    0    ITS-MSI 2 Edge     a: 1 2 3
 42:  9  7    7    ITS-MSI 3 Edge     elsewhere
 43:  9  0    2    ITS-MSI 4 Edge     new
Err:  8
`, cpus)
	assert.OK(t, err)
	risen := after.since(before, cpus)
	assert.Equal(t, "risen", risen, []Interrupt{
		{ID: "11", Name: "GICv3 27 Level arch_timer", CPUs: cpus, Count: 75},
		{ID: "40", Name: "ITS-MSI 1 Edge wraps", CPUs: bitset.Of(2), Count: 10},
		{ID: "41", Name: "ITS-MSI 2 Edge a: 1 2 3", CPUs: bitset.Of(2), Count: 3},
		{ID: "43", Name: "ITS-MSI 4 Edge new", CPUs: bitset.Of(3), Count: 2},
	})
	assert.Equal(t, "the tick", []bool{risen[0].isTick(), risen[1].isTick()}, []bool{true, false})
}

func TestBootParameters(t *testing.T) {
	for _, c := range []struct{ cmdline, nohzFull, asked, noCallbacks, noManaged string }{
		{"quiet", "(null)", "", "", ""},
		{"nohz_full=0-3", "1-3", "0-3", "1-3", ""},
		{`nohz-full="2,3" rcu_nocbs=6-N`, "2-3", "2-3", "2-3,6-7", ""},
		{"rcu_nocbs=all", "", "", "0-7", ""},
		{"rcu_nocbs=1-7:2/4", "", "", "1-2,5-6", ""},
		{"rcu_nocbs rcu_nocbs=1-7:2/0", "", "", "", ""},
		{"isolcpus=domain,managed_irq,2-3,6", "", "", "", "2-3,6"},
		{"isolcpus=2-3", "", "", "", ""},
		{"ro -- rcu_nocbs=1", "", "", "", ""},
	} {
		b := ParseBoot(BootFiles{Cmdline: c.cmdline, Present: "0-7", NohzFull: c.nohzFull})
		got := []string{b.AskedTickless.String(), b.NoCallbacks.String(), b.NoManaged.String()}
		assert.Equal(t, c.cmdline, got, []string{c.asked, c.noCallbacks, c.noManaged})
	}
}

func TestOwners(t *testing.T) {
	db := Owner{Namespace: "shop", Pod: "db", Container: "app"}
	web := Owner{Namespace: "shop", Pod: "web", Container: "app"}
	pod := Owner{Namespace: "shop", Pod: "db"}
	known := newOwners([]Container{{db, "c0ffee", "12-34"}, {web, "beef", "56-78"}, {Owner: web}})
	const slice = "/kubepods.slice/kubepods-pod12_34.slice"
	for cgroups, want := range map[string]Owner{
		"0::" + slice + "/cri-containerd-c0ffee.scope":                          db,
		"0::" + slice + "/crio-c0ffee.scope/container":                          db,
		"0::" + slice + "/crio-c0ffee.scope/crio-beef.scope":                    db,
		"0::/../../../kubepods-pod12_34.slice/cri-containerd-c0ffee.scope":      db,
		"4:cpuset:/kubepods/pod12-34/c0ffee\n1:name=systemd:/a.service\n0::/\n": db,
		"0::" + slice + "/crio-conmon-c0ffee.scope":                             pod,
		"0::/kubepods/pod12-34/5a4db0":                                          pod,
		"0::/../../../../system.slice/sshd.service":                             {Unit: "sshd.service"},
		"0::/user.slice/user@0.service/app.slice/podman.service":                {Unit: "podman.service"},
		"0::/": {},
	} {
		assert.Equal(t, cgroups, known.of(cgroups), want)
	}
}
