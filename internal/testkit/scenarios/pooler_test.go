package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/host/devices"
	"github.com/corral-nri/corral/internal/starter"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
)

const poolerFile = `
nodeSelector: {role: any}
pools:
  default: {cpus: "0,8"}
  shared-a: {cpus: "1,9"}
  exclusive-a: {cpus: 2-3}
  exclusive-a-2: {cpus: 4-7, hyperThreadingPolicy: multiThreaded}
`

// withStarter has a file where corral-start should be.
func withStarter(t *testing.T, poolFile ...string) *node {
	n := bareNode(t, plain, small())
	n.corral.Starter = filepath.Join(n.Root, "corral-start")
	assert.OK(t, os.WriteFile(n.corral.Starter, nil, 0o755))
	return n.start(poolFile...)
}

// kubeletPod is a pod whose container "app" has devices, given as pool=id,id.
func (n *node) kubeletPod(uid string, annotations map[string]string, pools ...string) *nri.Pod {
	var entries []string
	for _, pool := range pools {
		name, ids, _ := strings.Cut(pool, "=")
		list, _ := json.Marshal(strings.Split(ids, ","))
		const entry = `{"PodUID": %q, "ContainerName": "app", "ResourceName": "nokia.k8s.io/%s", "DeviceIDs": {"0": %s}}`
		entries = append(entries, fmt.Sprintf(entry, uid, name, list))
	}
	if entries != nil {
		text := `{"Data": {"PodDeviceEntries": [` + strings.Join(entries, ",") + `]}, "Checksum": 1}`
		n.writeHostFile(devices.CheckpointFile, text)
	}
	labels := map[string]string{"io.kubernetes.pod.uid": uid}
	return n.runPod(nri.PodSpec{UID: uid, Labels: labels, Annotations: annotations})
}

func withEnv(pairs ...string) spec {
	s := spec{Resources: nri.CPU(0, 3000), Env: map[string]string{}}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		s.Env[name] = value
	}
	return s
}

func poolerEnv(c *container) string {
	return c.Env["EXCLUSIVE_CPUS"] + " | " + c.Env["SHARED_CPUS"] + " | " + c.Env["CPU_POOLS"]
}

func launched(t *testing.T, c *container) (got string) {
	t.Helper()
	var processes []starter.Process
	assert.OK(t, json.Unmarshal([]byte(c.Env[starter.Variable]), &processes))
	mount := c.Adjustment.GetMounts()[0].GetDestination()
	assert.Equal(t, "its command", c.Adjustment.GetArgs(), []string{mount})
	for _, p := range processes {
		got += fmt.Sprintf("%q@%v ", p.Command, p.CPUs)
	}
	return got
}

func TestPoolerCpusets(t *testing.T) {
	n := newNode(t, plain, poolerFile)
	assert.Equal(t, "no pool", n.run(n.kubeletPod("p0", nil), whole(2)).First.CPUs, "0,8")
	shared := n.run(n.kubeletPod("p1", nil, "shared-a=17,1999"), withEnv("SHARED_CPUS=1,9"))
	assert.Equal(t, "the CPUs of a shared container", shared.First.CPUs, "1,9")
	assert.Equal(t, "its variables", poolerEnv(shared), " | 1,9 | shared")
	assert.Equal(t, "its quota", shared.First.Quota, 300_000)

	// The kubelet keeps only one pool's value of the variable.
	pod := n.kubeletPod("p2", nil, "exclusive-a=3", "exclusive-a-2=5", "shared-a=0")
	all := n.run(pod, withEnv("EXCLUSIVE_CPUS=3", "SHARED_CPUS=1,9"))
	assert.Equal(t, "the CPUs of three pools", all.First.CPUs, "1,3,5,9,13")
	assert.Equal(t, "its variables", poolerEnv(all), "3,5,13 | 1,9 | exclusive&shared")
	assert.Equal(t, "its quota", all.First.Quota, -1)
	assert.Equal(t, "its memory nodes", all.First.Mems, "")
	n.restart(func() { all.Cgroups()[0].Set(resources{CPUs: "0-15"}) })
	n.runsOn(all, "1,3,5,9,13")

	_, err := n.kubeletPod("p3", nil, "exclusive-a=3").Create(withEnv("EXCLUSIVE_CPUS=3"))
	assert.Mentions(t, err, "gave it CPU 3", "another container's")
}

func TestPoolerCPUsCannotBeForged(t *testing.T) {
	n := newNode(t, plain, poolerFile)
	forged := withEnv("EXCLUSIVE_CPUS=2", "SHARED_CPUS=1,9")
	_, err := n.kubeletPod("p0", nil).Create(forged)
	assert.Mentions(t, err, "kubelet's record")

	n.kubeletPod("p1", nil, "exclusive-a=2")
	c := n.run(n.kubeletPod("p2", nil), forged)
	assert.Equal(t, "its CPUs, with variables and no devices", c.First.CPUs, "0,8")
	assert.Equal(t, "its variables", poolerEnv(c), " |  | ")
	_, err = n.pod("exclusive-a").Create(whole(1))
	assert.Mentions(t, err, "request the resource nokia.k8s.io/exclusive-a")
}

func TestPoolerWithoutAKubeletOrADefaultPool(t *testing.T) {
	n := newNode(t, plain, strings.Replace(poolerFile, "default:", "infra:", 1))
	assert.Equal(t, "no pool", n.run(n.pod(""), whole(1)).Actual().CPUs, "0,8")
	assert.Equal(t, "by its variable", n.run(n.pod(""), withEnv("EXCLUSIVE_CPUS=2,4")).First.CPUs, "2,4,12")
	_, err := n.pod("").Create(withEnv("EXCLUSIVE_CPUS=0"))
	assert.Mentions(t, err, "CPU 0", "no exclusive pool")
}

func TestPoolerProcesses(t *testing.T) {
	n := withStarter(t, poolerFile)
	annotation := func(cpus int) map[string]string {
		return map[string]string{"nokia.k8s.io/cpus": fmt.Sprintf(`[{"container": "app", "processes": [
			{"process": "a", "args": ["\"$(x) y"], "pool": "exclusive-a-2", "cpus": %d},
			{"process": "b", "pool": "exclusive-a", "cpus": 1}, {"process": "c", "pool": "shared-a", "cpus": 100}]}]`, cpus)}
	}
	devices := []string{"exclusive-a=2", "exclusive-a-2=4", "shared-a=0"}
	_, err := n.kubeletPod("p0", annotation(3), devices...).Create(withEnv())
	assert.Mentions(t, err, "process 1 needs 3 CPUs", "only 2")
	c := n.run(n.kubeletPod("p1", annotation(2), devices...), withEnv())
	assert.Equal(t, "processes", launched(t, c), `["a" "\"$(x) y"]@4,12 ["b"]@2 ["c"]@1,9 `)
}

func TestOwnProcesses(t *testing.T) {
	n := withStarter(t)
	pod := func(processes string) *nri.Pod {
		p := podSpec("exclusive")
		p.Annotations["corral.nri.io/processes.app"] = processes
		return n.runPod(p)
	}
	for processes, message := range map[string]string{
		"[{command: [a], cpus: 5}]":                 "need 5 exclusive CPUs",
		"[{command: [a], cpus: 4}, {command: [b]}]": "no CPU is left",
		"[{comand: [a]}]":                           `"command"`,
		"[]":                                        "lists no process",
		"[{command: [" + strings.Repeat("a,", 5000): "longer than 8 KiB",
	} {
		_, err := pod(processes).Create(whole(4))
		assert.Mentions(t, err, "corral.nri.io/processes.app", message)
	}
	assert.Equal(t, "containers after the refusals", len(n.status().Containers), 0)

	const good = "- {command: [a, 1], cpus: 2}\r\n- {command: [b], cpus: 1}\r\n- {command: [c]}\r\n"
	c := n.run(pod(good), whole(4))
	assert.Equal(t, "processes", launched(t, c), `["a" "1"]@1,9 ["b"]@2 ["c"]@ `)
	assert.Mentions(t, c.Update(nri.CPU(3000, 3000)), "cannot shrink")
	assert.OK(t, c.Update(nri.CPU(6000, 6000)))
	assert.OK(t, os.Remove(n.corral.Starter))
	_, err := pod(good).Create(whole(4))
	assert.Mentions(t, err, "install corral-start")
}
