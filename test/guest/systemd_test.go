package guest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
)

func (n *node) needSystemdDriver() {
	if n.CgroupDriver != cgroup.Systemd {
		n.t.Skip("only under the systemd driver are containers units")
	}
}

func scope(a app) string { return "cri-containerd-" + a.ID + ".scope" }
func slice(a app) string { return filepath.Base(a.Pod.Cgroup.Path()) }

// file is in the cgroup that the runtime named, which under crun is the parent of the container's own.
func (n *node) file(a app, name string) string {
	folder := a.ID
	if n.CgroupDriver == cgroup.Systemd {
		folder = scope(a)
	}
	return filepath.Join("/sys/fs/cgroup", a.Pod.Cgroup.Path(), folder, name)
}

// systemctl runs outside the lab, which hides systemd's sockets unless its driver needs them.
func (n *node) systemctl(args ...string) string {
	n.t.Helper()
	output, err := exec.Command("systemctl", args...).CombinedOutput()
	require.NoError(n.t, err, "systemctl %v: %s", args, output)
	return strings.TrimSpace(string(output))
}

func (n *node) property(unit, name string) string {
	n.t.Helper()
	return n.systemctl("show", "--value", "--property", name, unit)
}

// reload returns once systemd has also rewritten the cgroups, which it does before it answers another call.
func (n *node) reload() {
	n.t.Helper()
	n.systemctl("daemon-reload")
	n.property("init.scope", "Id")
}

// settle waits until corral has verified a shared container and a holder, and systemd has their pods' values.
func (n *node) settle(web, db app, grant cpuset.CPUSet) {
	n.t.Helper()
	for _, a := range []app{web, db} {
		n.eventually(func() error { return same(a.String()+" is verified", true, n.reported(a).Verified) })
	}
	if n.CgroupDriver != cgroup.Systemd {
		return
	}
	rest := allCPUs.Difference(grant).String()
	for _, p := range []struct{ unit, name, want string }{
		{slice(web), "AllowedCPUs", rest},
		{slice(db), "AllowedCPUs", grant.Union(reservedCPUs).String()},
		{slice(db), "CPUQuotaPerSecUSec", "infinity"},
	} {
		n.eventually(func() error {
			return same(p.name+" of "+p.unit, p.want, strings.ReplaceAll(n.property(p.unit, p.name), " ", ","))
		})
	}
}

func TestReloadWhileCorralIsDownChangesNothing(t *testing.T) {
	n := newNode(t, noPools)
	n.needSystemdDriver()
	web := n.shared("web")
	db := n.run("db", "{pool: exclusive, memory: local}", wholeCPUs(4))
	n.settle(web, db, node1)
	n.killCorral()

	// A write that systemd was not told of shows that the reload does rewrite cgroups.
	weight := n.read(n.file(web, "cpu.weight"))
	n.write(n.file(web, "cpu.weight"), "4321")
	n.reload()
	n.eventually(func() error { return same("the weight", weight, n.read(n.file(web, "cpu.weight"))) })

	n.requireOn(node0, web)
	n.requireOn(node1, db)
	for pod, want := range map[*lab.Pod]cpuset.CPUSet{web.Pod: node0, db.Pod: reservedCPUs} {
		pause, err := pod.PausePid(t.Context())
		n.ok(err)
		n.ok(same("the CPUs of the pause container of "+pod.Name, want, n.cpus(pause)))
	}
	n.ok(n.hasQuota(cgroup.Unlimited, db))
	require.Equal(t, "1", n.memoryNodes(db))
}

func TestBatchLimitsOutlastAReloadWhileCorralIsDown(t *testing.T) {
	n := newNode(t, noPools)
	n.needSystemdDriver()
	const limits = `{"containers": {"app": {
		"limits": {"kubernetes.io/batch-cpu": "500", "kubernetes.io/batch-memory": "128Mi"}}}}`
	pod, err := n.RunPod(t.Context(), lab.PodSpec{
		Name:        "job",
		BestEffort:  true,
		Labels:      map[string]string{"koordinator.sh/qosClass": "BE"},
		Annotations: map[string]string{"node.koordinator.sh/extended-resource-spec": limits},
	})
	n.ok(err)
	n.pods = append(n.pods, pod)
	_, err = pod.Run(t.Context(), lab.ContainerSpec{Name: "app"})
	n.ok(err)
	const memory = 128 << 20
	unit := filepath.Base(pod.Cgroup.Path())
	n.eventually(func() error { return same("MemoryMax", fmt.Sprint(memory), n.property(unit, "MemoryMax")) })
	n.eventually(func() error { return cgroup.Values{cgroup.Idle: 1, cgroup.Weight: 1}.CheckIn(pod.Cgroup) })
	n.killCorral()

	// Only systemd can bring the quota back.
	n.write(pod.Cgroup.QuotaFile(), "max")
	n.reload()
	n.eventually(func() error {
		return cgroup.Values{cgroup.Quota: 50_000, cgroup.MemoryLimit: memory}.CheckIn(pod.Cgroup)
	})
}

func TestContribUnitRunsAndRestartsCorral(t *testing.T) {
	l, err := commonLab()
	require.NoError(t, err)
	n := nodeIn(t, l, tunedPool)
	// The unit runs outside the lab, and reaches its socket through one of its processes.
	web := n.shared("web")
	member := n.command("sh", "-c", fmt.Sprintf("awk '/^PPid/ {print $2}' /proc/%d/status", web.pid))
	flags := fmt.Sprintf(`CORRAL_FLAGS="--nri-socket /proc/%s/root/run/nri/nri.sock --config %s"`,
		member, n.Path(poolFile))
	for file, content := range map[string]string{
		"/etc/systemd/system/corral.service": n.read(filepath.Join(n.Repo, "contrib/systemd/corral.service")),
		"/etc/default/corral":                flags,
	} {
		n.write(file, content)
		t.Cleanup(func() { n.ok(os.Remove(file)) })
	}
	n.reload()
	untuned := n.tuning()
	n.systemctl("start", "corral")
	t.Cleanup(func() { n.systemctl("stop", "corral") })
	connected := func() error {
		output, err := exec.Command(n.Corral, "status", "-o", "json").CombinedOutput()
		if !strings.Contains(string(output), web.ID) {
			return fmt.Errorf("status does not list the container (%w): %s", err, output)
		}
		return nil
	}
	n.eventually(connected)

	db := n.run("db", "rt", wholeCPUs(4))
	n.requireOn(node1, db)
	n.eventuallyTuned(node1)

	n.systemctl("kill", "--signal", "KILL", "corral")
	n.eventually(func() error { return same("restarts", "1", n.property("corral", "NRestarts")) })
	n.eventually(connected)
	n.stop(db)
	n.eventuallyUntuned(untuned)
	n.eventuallyOn(allCPUs, web)

	n.systemctl("stop", "corral")
	require.Equal(t, "success", n.property("corral", "Result"))
}
