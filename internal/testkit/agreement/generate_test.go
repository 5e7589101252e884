package agreement

import (
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
)

const (
	cpu    = corev1.ResourceCPU
	memory = corev1.ResourceMemory
	gib    = 1 << 30
)

// An author makes up pool files, and pods that an API server would accept.
type author struct {
	*rand.Rand
	large         bool // the machine has room for more than 256 exclusive CPUs
	devicePools   bool // the pool file is CPU-Pooler's
	pinsProcesses bool // the runtime can change a container's command
	onCRIO        bool
}

// oneIn is true once in n draws.
func (a *author) oneIn(n int) bool { return a.IntN(n) == 0 }

func oneOf[T any](a *author, choices ...T) T { return choices[a.IntN(len(choices))] }

// poolerFile has devices enough for any pod.
const poolerFile = `
nodeSelector: {role: any}
pools:
  default: {cpus: "0,16"}
  shared-a: {cpus: "1,17"}
  exclusive-a: {cpus: 2-8}
  exclusive-b: {cpus: 9-15, hyperThreadingPolicy: multiThreaded}
`

func (a *author) poolFile() string {
	if a.devicePools {
		return poolerFile
	}
	lines := []string{
		"dialects: [cpu-pooler, koordinator, katalyst, volcano, openshift]",
		"pools:",
		"  web: {type: shared" + oneOf(a, "", ", count: 2", ", namespaces: [shop]") + "}",
	}
	lines = append(lines, a.someOf(
		"  exclusive: {type: exclusive"+oneOf(a, ", hold: pod", ", allowUnrequested: true", ", maxPerNamespace: 4")+
			a.defaults()+"}",
		"  rt: {type: exclusive, "+oneOf(a, "count: 6", "count: 4, numaNodes: 0", "countPerNUMA: 2")+
			oneOf(a, "", ", allowUnrequested: true", ", namespaces: [shop]")+a.defaults()+"}",
		"  system: {type: shared"+oneOf(a, "", ", cpus: reserved")+"}",
		"  batch: {type: reclaimed"+oneOf(a, "", ", namespaces: [default]")+"}",
		"katalyst: {aliases: {reclaimed_cores: {example.com/tier: batch}}}",
	)...)
	rules := a.someOf(
		"{match: {container: c1, qos: BestEffort}, use: web}",
		"{match: {labels: {tier: fast}, namespaces: [shop]}, use: {pool: exclusive, scope: pod}}",
		"{match: {labels: {tier: fast}}, use: {pool: exclusive, cpus: 1}}",
		"{match: {qos: Guaranteed, wholeCPUs: true}, use: exclusive}",
		"{match: {runtimeHandler: kata}, use: {pool: exclusive, smt: any, numa: prefer}}",
		"{match: {qos: Burstable, namespaces: [shop]}, use: {pool: exclusive, numa: single}}",
		"{match: {wholeCPUs: false}, use: web}",
	)
	return strings.Join(append(lines, "rules: [", strings.Join(rules, ",\n"), "]"), "\n")
}

func (a *author) defaults() string {
	return oneOf(a, "", "", ", defaults: {smt: one-per-core, numa: single}", ", defaults: {numa: spread, memory: local}")
}

func (a *author) someOf(choices ...string) []string {
	var chosen []string
	for _, choice := range choices {
		if !a.oneIn(3) {
			chosen = append(chosen, choice)
		}
	}
	return chosen
}

func (a *author) pod(serial int) *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name:        fmt.Sprint("pod-", serial),
			Namespace:   oneOf(a, "default", "shop"),
			UID:         types.UID(fmt.Sprintf("0000-%04d", serial)),
			Labels:      map[string]string{"tier": oneOf(a, "fast", "slow", "slow", "slow", "slow")},
			Annotations: map[string]string{},
		},
	}
	if a.oneIn(10) {
		pod.Spec.RuntimeClassName = new(oneOf(a, "kata", "runsc"))
	}
	hasPodLevel := a.oneIn(3)
	a.addContainers(pod, hasPodLevel)
	if hasPodLevel {
		a.addPodLevel(pod)
	}
	for range oneOf(a, 0, 1, 1, 1, 1, 1, 2) {
		speak := oneOf(a, a.speakCorral, a.speakCorral, a.speakKoordinator, a.speakKatalyst, a.speakVolcano,
			a.speakOpenShift)
		speak(pod)
	}
	if a.devicePools || a.oneIn(40) {
		a.speakPooler(pod)
	}
	return pod
}

func (a *author) addContainers(pod *corev1.Pod, hasPodLevel bool) {
	guaranteed := a.oneIn(2)
	inits := oneOf(a, 0, 0, 0, 1, 1, 2)
	for i := range inits + oneOf(a, 1, 1, 2, 3) {
		c := corev1.Container{Name: fmt.Sprint("c", i), Image: "image"}
		c.Resources = corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
		if !hasPodLevel || a.oneIn(2) {
			a.addResources(&c.Resources, guaranteed)
		}
		if i >= inits {
			pod.Spec.Containers = append(pod.Spec.Containers, c)
			continue
		}
		if a.oneIn(2) {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	}
}

func (a *author) milliCPU() int64 {
	switch {
	case a.large && a.oneIn(3):
		return oneOf[int64](a, 255_000, 256_000, 256_500, 257_000, 300_000)
	case a.oneIn(3):
		return oneOf[int64](a, 1, 2, 3, 50, 100, 500, 500, 999, 1001, 1500, 2500)
	}
	return oneOf[int64](a, 1000, 1000, 2000, 2000, 3000, 4000)
}

func millis(amount int64) resource.Quantity {
	return *resource.NewMilliQuantity(amount, resource.DecimalSI)
}

func units(amount int64) resource.Quantity { return *resource.NewQuantity(amount, resource.BinarySI) }

func (a *author) addResources(r *corev1.ResourceRequirements, guaranteed bool) {
	if guaranteed {
		r.Limits[cpu] = millis(a.milliCPU())
		r.Limits[memory] = units(gib)
		if !a.large && a.oneIn(3) {
			r.Limits[memory] = units(oneOf[int64](a, 40, 70) * gib) // most of a NUMA node, or more
		}
		if a.oneIn(2) {
			r.Requests = r.Limits.DeepCopy()
		}
		if a.oneIn(8) {
			r.Limits["hugepages-2Mi"] = units(64 << 20)
		}
		return
	}
	request := oneOf(a, 0, a.milliCPU(), a.milliCPU(), a.milliCPU())
	if !a.oneIn(3) {
		r.Requests[cpu] = millis(request)
	}
	if a.oneIn(3) {
		r.Limits[cpu] = millis(request + oneOf[int64](a, 0, 500, 1000))
	}
	if a.oneIn(3) {
		r.Limits[memory] = units(gib)
	}
}

// addPodLevel gives a pod a spec.resources that covers its containers', as the API server demands.
func (a *author) addPodLevel(pod *corev1.Pod) {
	defaulted := withDefaultRequests(pod)
	requests := resourcehelper.PodRequests(defaulted, resourcehelper.PodResourcesOptions{})
	limits := resourcehelper.PodLimits(defaulted, resourcehelper.PodResourcesOptions{})
	request := max(requests.Cpu().MilliValue(), limits.Cpu().MilliValue()) + oneOf(a, 0, a.milliCPU(), a.milliCPU())
	if request == 0 || a.oneIn(2) {
		request += 1000 - request%1000
	}
	r := &corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	if !a.oneIn(4) {
		r.Limits[cpu] = millis(request + oneOf[int64](a, 0, 0, 0, 2000))
	}
	if !a.oneIn(4) {
		r.Requests[cpu] = millis(request)
	}
	if !a.oneIn(4) {
		r.Limits[memory] = units(8 * gib)
		if a.oneIn(2) {
			r.Requests[memory] = units(8 * gib)
		}
	}
	pod.Spec.Resources = r
}
