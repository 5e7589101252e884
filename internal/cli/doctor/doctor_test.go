package doctor

import (
	"strings"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestCheckDaemon(t *testing.T) {
	checkAll(t, map[string]situation{
		"healthy":   {report: up},
		"no daemon": {want: []string{down}},
		"hidden daemon": {
			changes: files{"proc/20/cmdline": "corral\x00run\x00"},
			want:    []string{"error daemon: --state-dir"},
		},
		"not connected": {
			report: &status.Report{Mode: status.Active},
			want:   []string{"error daemon: not connected"},
		},
		"standby": {
			report: &status.Report{Mode: status.Standby},
			want:   []string{"warning daemon: another one"},
		},
		"bad pool file": {
			report: &status.Report{Connected: true, Config: status.Config{Error: "line 3"}},
			want:   []string{"error config: line 3"},
		},
		"contested": {
			report: &status.Report{Connected: true, Repairs: status.Repairs{CPUs: 12, Contested: 2}},
			want:   []string{"error drift: 2 of them"},
		},
		"failing writes": {
			report: &status.Report{Connected: true, Repairs: status.Repairs{Failing: 3}},
			want:   []string{"error writes: 3 of them"},
		},
		"daemon's pools": {
			report: &status.Report{
				Connected: true,
				Config:    status.Config{Warnings: []string{"irqs has no effect"}},
			},
			want: []string{"warning pools: irqs"},
		},
		"a rejected ConfigMap": {
			report: &status.Report{
				Connected: true,
				Config:    status.Config{Path: "ConfigMap ns/pools: a.yaml", Error: "line 3"},
			},
			want: []string{
				"error config: `kubectl -n ns get configmap pools -o yaml | corral check -`",
			},
		},
	})
}

func TestCheckCgroups(t *testing.T) {
	v1 := files{
		"sys/fs/cgroup/cgroup.controllers": absent,
		"sys/fs/cgroup/cpuset/cpuset.cpus": "0",
		"run/systemd/private":              absent,
	}
	checkAll(t, map[string]situation{
		"no cpuset": {
			changes: files{"sys/fs/cgroup/cgroup.controllers": "cpu"},
			report:  up,
			want:    []string{"error cgroups: no cpuset"},
		},
		"cgroup v1": {changes: v1, report: up},
		"isolate on v1": {
			changes: v1,
			report:  up,
			config:  &config.Config{Pools: []config.Pool{{Tuning: config.Tuning{Isolate: true}}}},
			want:    []string{"error cgroups: isolate"},
		},
		"driver mismatch": {
			changes: files{kubeletFile: "cgroupDriver: cgroupfs"},
			report:  up,
			want:    []string{"warning cgroup-driver: cgroupDriver: systemd"},
		},
		"no systemd": {
			changes: files{"run/systemd/private": absent},
			report:  up,
			want:    []string{"warning systemd: daemon-reload"},
		},
	})
}

func TestCheckKubelet(t *testing.T) {
	checkAll(t, map[string]situation{
		"no kubelet": {
			changes: files{"proc/11/cmdline": absent, kubeletFile: absent, cpuState: absent},
			report:  up,
		},
		"static policies": {
			changes: files{
				kubeletFile: "cpuManagerPolicy: static\nmemoryManagerPolicy: Static",
				cpuState:    absent,
			},
			report: up,
			want: []string{
				"error cpu-manager: cpuManagerPolicy: none",
				"warning memory-manager: binds no memory",
			},
		},
		"tiered memory reservation": {
			changes: files{kubeletFile: "memoryReservationPolicy: TieredReservation"},
			report:  up,
			want:    []string{"warning memory-reservation: memoryReservationPolicy: None"},
		},
		"no memory reservation": {changes: files{kubeletFile: "memoryReservationPolicy: None"}, report: up},
		"static at the next start": {
			changes: files{kubeletFile: "cpuManagerPolicy: static"},
			report:  up,
			want:    []string{"warning cpu-manager: now set to static"},
		},
		"standing back": {
			changes: files{cpuState: `{"policyName":"static"}`},
			report:  &status.Report{Mode: status.StandingBack, Connected: true, StandingBack: "the reason"},
			want:    []string{"error cpu-manager: --migrate", "error daemon: the reason"},
		},
	})
}

func TestCheckWhatCannotBeSeen(t *testing.T) {
	checkAll(t, map[string]situation{
		"in a pod": {inPod: true, report: up, want: []string{"error host: this is a pod"}},
		"a pod's proc": {
			changes: files{"proc/10/cmdline": absent},
			report:  up,
			want:    []string{"error host: no process of it"},
		},
		"the kubelet's files are hidden": {
			changes: files{kubeletFile: absent, cpuState: absent},
			report:  up,
			want: []string{
				"error cpu-manager: cannot tell",
				"error memory-manager: cannot tell",
				"error files: /" + kubeletFile,
			},
		},
		"the config of containerd 1.7 is hidden": {
			changes: files{"proc/10/cmdline": "containerd\x00--config=/c.toml"},
			report:  onContainerd("v1.7.32"),
			want:    []string{"warning required: cannot make", "error files: /c.toml"},
		},
		"the validator's config is hidden": {
			changes: files{"proc/10/cmdline": "containerd\x00--config=/c.toml"},
			report:  up,
			want:    []string{"warning required: cannot tell", "error files: /c.toml"},
		},
	})
}

func TestCheckPartitions(t *testing.T) {
	checkAll(t, map[string]situation{
		"valid partitions": {
			changes: files{
				rootCPUs: "0-3\n",
				"sys/fs/cgroup/k/a/cpuset.cpus.partition": "root\n",
				"sys/fs/cgroup/k/a/cpuset.cpus.effective": "4-5\n",
				"sys/fs/cgroup/b/cpuset.cpus.partition":   "isolated\n",
				"sys/fs/cgroup/b/cpuset.cpus.effective":   "6-7\n",
			},
			report: up,
		},
		"an invalid partition": {
			changes: files{
				rootCPUs:                                "0-5\n",
				"sys/fs/cgroup/a/cpuset.cpus.partition": "root invalid (why)\n",
				"sys/fs/cgroup/a/cpuset.cpus.effective": "6-7\n",
			},
			report: up,
			want:   []string{"error partitions: cpuset.cpus.partition in /sys/fs/cgroup/a "},
		},
		"lost CPUs": {
			changes: files{rootCPUs: "0-5\n"},
			report:  up,
			want:    []string{"error partitions: CPUs 6-7 are online"},
		},
		"a cgroup namespace": {
			changes: files{rootCPUs: "0-5\n", "sys/fs/cgroup/cgroup.type": "domain"},
			report:  up,
		},
	})
}

func TestCheckRivals(t *testing.T) {
	checkAll(t, map[string]situation{
		"rivals": {
			changes: files{
				"opt/nri/plugins/90-balloons": "",
				"proc/30/cmdline":             "/bin/nri-resource-policy-topology-aware",
				"proc/31/cmdline":             "/koordlet",
			},
			report: up,
			want: []string{
				"error rivals: pid 30",
				"error rivals: delete /opt/nri/plugins/90-balloons",
				"warning rivals: Koordinator",
			},
		},
	})
}

func TestPrint(t *testing.T) {
	findings := []Finding{check("nri").ok("on"), check("daemon").fail("down", "start it")}
	var out strings.Builder
	assert.OK(t, Print(&out, findings, render.Style{}))
	const want = "ok     nri     on\nerror  daemon  down\n               Fix: start it\n\n1 error, 0 warnings\n"
	assert.Equal(t, "the output", out.String(), want)
}
