package agreement

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// Each function here writes what a pod says in one dialect, now and then with a mistake.

func (a *author) placement() string {
	if a.oneIn(8) {
		return oneOf(a, "exclsive", "{pool: web, cpus: 2}", "{pool: exclusive, numa: singel}", "{pool: ", "", "exclusive-a")
	}
	if a.oneIn(2) {
		return oneOf(a, "exclusive", "exclusive", "exclusive", "Exclusive", "rt", "web", "shared", "reclaimed")
	}
	counts := []int{1, 1, 2, 4}
	if a.large {
		counts = append(counts, 256, 300)
	}
	option := oneOf(a, "numa: single", "numa: spread", "smt: any", "smt: one-per-core", "memory: local", "shared: web",
		"smt: whole-cores", fmt.Sprint("cpus: ", oneOf(a, counts...)), fmt.Sprint("cpus: ", oneOf(a, counts...)))
	if !a.large && a.oneIn(3) {
		option = "memory: strict" + oneOf(a, "", ", numa: single", ", memoryKinds: [dram, hbm]")
	}
	return "{pool: " + oneOf(a, "exclusive", "exclusive", "rt") + ", " + option + "}"
}

func (a *author) speakCorral(pod *corev1.Pod) {
	if !a.oneIn(3) {
		pod.Annotations["corral.nri.io/pod"] = a.placement()
	}
	if a.oneIn(4) {
		pod.Annotations["corral.nri.io/pod"] = "{scope: pod, " + oneOf(a,
			"pool: exclusive", "pool: exclusive, smt: one-per-core", "pool: exclusive, numa: single, shared: web",
			"pool: exclusive, smt: whole-cores", "pool: exclusive, cpus: 3", "pool: rt", "pool: web") + "}"
	}
	for _, c := range containersOf(pod) {
		if a.oneIn(3) {
			pod.Annotations["corral.nri.io/container."+c.Name] = a.placement()
		}
		if a.pinsProcesses && a.oneIn(15) {
			processes := oneOf(a, "[{command: [a], cpus: 1}]", "[{command: [a], cpus: 2}, {command: [b]}]", "[]")
			pod.Annotations["corral.nri.io/processes."+c.Name] = processes
		}
	}
	if a.oneIn(20) {
		pod.Annotations[oneOf(a, "corral.nri.io/pods", "corral.nri.io/container.absent")] = "exclusive"
	}
}

// maybeAnnotate sets an annotation in one pod of three.
func (a *author) maybeAnnotate(pod *corev1.Pod, key string, values ...string) {
	if a.oneIn(3) {
		pod.Annotations[key] = oneOf(a, values...)
	}
}

func (a *author) speakKoordinator(pod *corev1.Pod) {
	pod.Labels["koordinator.sh/qosClass"] = oneOf(a, "LSE", "LSR", "LSR", "LS", "BE", "SYSTEM", "lsr")
	a.maybeAnnotate(pod, "scheduling.koordinator.sh/resource-spec",
		`{"preferredCPUBindPolicy": "SpreadByPCPUs"}`,
		`{"requiredCPUBindPolicy": "FullPCPUs", "preferredCPUExclusivePolicy": "NUMANodeLevel"}`,
		`{"preferredCPUBindPolicy": "Full"}`, `{`)
	a.maybeAnnotate(pod, "scheduling.koordinator.sh/numa-topology-spec",
		`{"numaTopologyPolicy": "SingleNUMANode"}`, `{"numaTopologyPolicy": "Restricted"}`, `{"numaTopologyPolicy": "One"}`)
	a.maybeAnnotate(pod, "scheduling.koordinator.sh/resource-status",
		`{"cpuset": "4-5"}`, `{"numaNodeResources": [{"node": 1}]}`, `junk`)
	a.maybeAnnotate(pod, "node.koordinator.sh/extended-resource-spec",
		`{"containers": {"c0": {"limits": {"kubernetes.io/batch-cpu": "500"}}}}`, `[]`)
	a.maybeAnnotate(pod, "koordinator.sh/cpuBurst", `{"policy": "auto", "cpuBurstPercent": 200}`, `{"policy": 1}`)
}

func (a *author) speakKatalyst(pod *corev1.Pod) {
	const prefix = "katalyst.kubewharf.io/"
	if a.oneIn(8) {
		pod.Annotations["example.com/tier"] = "batch"
	}
	if !a.oneIn(8) {
		pod.Annotations[prefix+"qos_level"] = oneOf(a, "dedicated_cores", "dedicated_cores", "dedicated_cores",
			"shared_cores", "reclaimed_cores", "system_cores", "dedicated")
	}
	a.maybeAnnotate(pod, prefix+"memory_enhancement",
		`{"numa_binding": "true"}`, `{"numa_binding": "true", "numa_exclusive": "true"}`, `{"numa_binding": true}`)
	a.maybeAnnotate(pod, prefix+"cpu_enhancement",
		`{"cpuset_pool": "web"}`, `{"cpuset_pool": "db"}`, `{"cpu_burst_policy": "static", "novel": "1"}`)
}

func (a *author) speakVolcano(pod *corev1.Pod) {
	policy := oneOf(a, "none", "best-effort", "restricted", "single-numa-node", "single-numa-node", "Restricted")
	pod.Annotations["volcano.sh/numa-topology-policy"] = policy
}

// speakOpenShift asks for nothing that needs the host's files, which only a node could miss.
func (a *author) speakOpenShift(pod *corev1.Pod) {
	if a.devicePools {
		return // the dialect is off, and CRI-O acts all the same
	}
	pod.Annotations["cpu-quota.crio.io"] = oneOf(a, "disable", "disable", "true", "Disable")
	a.maybeAnnotate(pod, "cpu-quota.crio.io/c1", "enable", "disable")
	a.maybeAnnotate(pod, "cpu-c-states.crio.io", "enable", "max_latency:0")
	if !a.onCRIO {
		a.maybeAnnotate(pod, "cpu-shared.crio.io/c0", "enable")
	}
}

func (a *author) speakPooler(pod *corev1.Pod) {
	for _, c := range containersOf(pod) {
		if a.oneIn(2) {
			c.Resources.Limits[oneOf[corev1.ResourceName](a, "nokia.k8s.io/exclusive-a", "nokia.k8s.io/exclusive-b")] = units(1)
		}
		if a.oneIn(3) {
			c.Resources.Limits["nokia.k8s.io/shared-a"] = units(200)
		}
		if a.oneIn(40) {
			c.Resources.Limits["nokia.k8s.io/exclusive-z"] = units(1)
		}
	}
}
