package capture

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/host/kubelet"
	"github.com/corral-nri/corral/internal/host/tuning"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/recorded"
	"github.com/corral-nri/corral/internal/testkit/sysfs"
	"github.com/corral-nri/corral/topology"
)

// demanding has each option whose support depends on the host.
const demanding = `pools:
  rt: {type: exclusive, isolate: true, irqs: away, maxWakeLatency: 10us, governor: performance, rdtClass: a}
`

// answers returns all that the commands learn of a host.
func answers(t *testing.T, root string) map[string]any {
	t.Helper()
	machine, err := topology.Read(root)
	assert.OK(t, err)
	pages, err := topology.ReadHugepages(root)
	assert.OK(t, err)
	pools, problems := config.Parse([]byte(demanding))
	assert.OK(t, problems.Err())
	qos := config.Colocation{
		Burst: &config.Burst{Kernel: true},
		Classes: map[config.Class]config.ClassQoS{
			config.Service: {Memory: config.MemoryQoS{MinPercent: 50}, Cache: &config.CacheQoS{}},
		},
	}
	k := kubelet.Read(kubelet.Source{HostRoot: root})
	return map[string]any{
		"the machine":     k.On(machine),
		"hugepages":       pages,
		"devices":         topology.ReadDevices(root),
		"their nodes":     topology.DeviceNodes(root),
		"interfaces":      topology.Interfaces(root),
		"tuning":          tuning.Unsupported(root, machine, pools),
		"QoS":             tuning.UnsupportedQoS(root, &qos),
		"the verdict":     k.Verdict(),
		"the kubelet":     []any{k.Found, k.Program, k.Dir, k.ConfigFile, k.CPUState, k.MemoryState, k.Unread},
		"its reservation": []string{k.ReservedCPUs, k.KubeReserved["cpu"]},
		"pinned pods":     k.PinnedPodFolders(root),
	}
}

func captureOf(t *testing.T, root string) []byte {
	t.Helper()
	var archive bytes.Buffer
	assert.OK(t, Write(&archive, root, kubelet.Read(kubelet.Source{HostRoot: root})))
	return archive.Bytes()
}

func assertSameAnswers(t *testing.T, root string) (archive []byte) {
	t.Helper()
	archive = captureOf(t, root)
	got := answers(t, unpack(t, archive))
	for what, want := range answers(t, root) {
		assert.Equal(t, what, got[what], want)
	}
	return archive
}

func TestRecordedMachinesGiveTheSameAnswers(t *testing.T) {
	recorded.NamesOrSkip(t)
	// Between them, these have each sort of file. The others would only take time.
	for _, name := range []string{
		"alderlake-16t-hybrid", "power9-2s-32t-gpu-nodes", "snapdragon-8c-biglittle-nonuma", "vm-kvm-4cpu-2offline",
		"vm-qemu-hbm-pmem", "xeon-4108-2s-32t-pci",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			assert.OK(t, recorded.Extract(name, root))
			assertSameAnswers(t, root)
		})
	}
}

func exampleHost(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	machine, devices := example.Server()
	assert.OK(t, sysfs.Write(root, machine))
	assert.OK(t, sysfs.WriteDevices(root, devices))
	for name, text := range files {
		path := filepath.Join(root, name)
		assert.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
		assert.OK(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return root
}

func TestHostGivesTheSameAnswersAndNoSecret(t *testing.T) {
	const nic = "sys/bus/pci/devices/0000:3b:00.0/"
	common := map[string]string{
		"sys/class/dmi/id/product_serial": "SECRET",
		"sys/class/net/ens1f0/address":    "SECRET",
		nic + "vpd":                       "SECRET",
		"proc/cpuinfo":                    "Serial: SECRET",
		"proc/cmdline":                    "root=SECRET nohz_full=2-3 -- isolcpus=SECRET",
		"proc/9/cmdline":                  "app\x00SECRET",
		"proc/driver/nvidia/gpus/0000:17:00.0/information": "GPU UUID: SECRET\nDevice Minor: 0\n",
		"var/log/pods/SECRET_unpinned_2/log":               "",
		"var/log/pods/trading_engine_1/log":                "SECRET",

		"proc/sys/kernel/osrelease":                          "6.8.0",
		"proc/irq/default_smp_affinity":                      "f",
		"sys/fs/resctrl/info/a":                              "",
		"sys/fs/cgroup/cgroup.controllers":                   "cpuset cpu",
		"sys/fs/cgroup/kubepods/cpuset.cpus.exclusive":       "",
		"sys/fs/cgroup/kubepods/cpu.max.burst":               "0",
		"sys/fs/cgroup/kubepods/memory.min":                  "0",
		cpuDir + "/cpu0/power/pm_qos_resume_latency_us":      "0",
		cpuDir + "/cpu0/cpufreq/scaling_governor":            "powersave",
		cpuDir + "/cpu0/cpufreq/scaling_available_governors": "powersave",
	}
	const settings = "reservedSystemCPUs: 0-3\nproviderID: SECRET\n"
	const checkpoint = `{"policyName":"static","entries":{"1":{"app":"4-5"}}}`
	for name, files := range map[string]map[string]string{
		"a kubelet": {
			"proc/7/cmdline": "kubelet\x00--config=/k.yaml\x00--root-dir=/k\x00--kube-reserved=cpu=1\x00--node-ip=SECRET",
			"k.yaml":         settings,

			"k/cpu_manager_state":    checkpoint,
			"k/memory_manager_state": `{"policyName":"Static"}`,
		},
		"a stopped one": {"var/lib/kubelet/config.yaml": settings, "var/lib/kubelet/cpu_manager_state": checkpoint},
		"k3s": {
			"proc/7/cmdline":              "k3s agent --token SECRET",
			"etc/rancher/k3s/config.yaml": "token: SECRET\nkubelet-arg: reserved-cpus=0-3",
		},
		"MicroK8s": {"proc/7/cmdline": "kubelite\x00--kubelet-args-file=/a", "a": "--reserved-cpus=0-3\n--node-ip=SECRET"},
	} {
		t.Run(name, func(t *testing.T) {
			maps.Copy(files, common)
			root := exampleHost(t, files)
			archive := assertSameAnswers(t, root)
			assert.Equal(t, "reserved", kubelet.Read(kubelet.Source{HostRoot: root}).ReservedCPUs, "0-3")
			assert.Equal(t, "a second capture", captureOf(t, root), archive)
			assert.Equal(t, "it has a secret", mentions(t, archive, "SECRET"), false)
			assert.Equal(t, "it has nohz_full", mentions(t, archive, "nohz_full=2-3"), true)
		})
	}
}

func mentions(t *testing.T, archive []byte, word string) bool {
	t.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	assert.OK(t, err)
	content, err := io.ReadAll(unzipped)
	assert.OK(t, err)
	return bytes.Contains(content, []byte(word))
}

func TestInterfaceNamedAfterItsAddressIsLeftOut(t *testing.T) {
	archive := captureOf(t, exampleHost(t, map[string]string{"sys/class/net/enx0a1b2c3d4e5f/device": ""}))
	assert.Equal(t, "it has the address", mentions(t, archive, "0a1b2c3d4e5f"), false)
	assert.Equal(t, "it has the others", mentions(t, archive, "ens1f0"), true)
}

func TestKubeletFolderThatWasNamedIsFoundAgain(t *testing.T) {
	root := exampleHost(t, map[string]string{"data/config.yaml": "reservedSystemCPUs: 0-3"})
	var archive bytes.Buffer
	assert.OK(t, Write(&archive, root, kubelet.Read(kubelet.Source{HostRoot: root, Dir: "/data"})))
	settings := kubelet.Read(kubelet.Source{HostRoot: unpack(t, archive.Bytes())})
	assert.Equal(t, "reserved", settings.ReservedCPUs, "0-3")
}
