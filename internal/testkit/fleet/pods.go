// Package fleet is made-up nodes and pods, for the extender's tests and benchmark.
// Each node runs the daemon's own placement code.
package fleet

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/koordinator"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/request/volcano"
)

// PoolFiles are those that the nodes take turns to have.
var PoolFiles = []string{
	"pools: {}",
	"pools: {shared: {type: shared, min: 4}, exclusive: {type: exclusive, allowUnrequested: true}}",
	"pools: {exclusive: {type: exclusive, maxPerNamespace: 24, allowUnrequested: true}}",
	"pools: {exclusive: {type: exclusive, hold: pod}}\nrules: [{match: {labels: {pinned: 'yes'}}, use: exclusive}]",
}

var options = []string{
	"numa: prefer", "numa: single", "numa: spread", "smt: any", "smt: one-per-core", "l3: exclusive", "l3: spread",
}

func container(name string, milliCPU int) corev1.Container {
	amounts := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI),
		corev1.ResourceMemory: resource.MustParse("16Mi"),
	}
	return corev1.Container{
		Name:      name,
		Image:     "none",
		Resources: corev1.ResourceRequirements{Requests: amounts, Limits: amounts},
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// wholeCPUs returns a request in thousandths.
func wholeCPUs(random *rand.Rand) int { return 1000 * oneOf(random, 1, 2, 2, 3, 4, 4, 6, 8, 12) }

// RandomPod returns a Guaranteed pod. About a third ask for exclusive CPUs, in one dialect or another.
func RandomPod(random *rand.Rand, name string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}, Annotations: map[string]string{}},
	}
	app := container("app", wholeCPUs(random))
	switch random.IntN(30) {
	case 0, 1, 2:
		pod.Annotations[native.PodKey] = fmt.Sprintf("{pool: exclusive, %s}", oneOf(random, options...))
	case 3:
		pod.Annotations[native.PodKey] = "{pool: exclusive, numa: single}"
		setup := container("setup", oneOf(random, wholeCPUs(random), 1500))
		proxy := container("proxy", 200)
		proxy.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = []corev1.Container{setup, proxy}
	case 4:
		pod.Annotations[native.PodKey] = "exclusive"
		pod.Spec.Containers = []corev1.Container{container("first", wholeCPUs(random)), container("logs", 300)}
	case 5:
		pod.Labels[koordinator.ClassLabel] = oneOf(random, "LSR", "LSE")
		pod.Annotations["scheduling.koordinator.sh/resource-spec"] = fmt.Sprintf(
			`{"preferredCPUBindPolicy": %q}`, oneOf(random, "FullPCPUs", "SpreadByPCPUs"))
		pod.Spec.Containers = []corev1.Container{container("first", 1000)}
	case 6:
		pod.Annotations[katalyst.LevelKey] = katalyst.Dedicated
		pod.Annotations["katalyst.kubewharf.io/memory_enhancement"] = fmt.Sprintf(
			`{"numa_binding": "true", "numa_exclusive": %q}`, oneOf(random, "true", "false", "false"))
	case 7, 8:
		pod.Annotations[volcano.PolicyKey] = oneOf(random, volcano.Policies...)
	case 9:
		pod.Labels["pinned"] = "yes"
	case 10, 11:
		pod.Labels[koordinator.ClassLabel] = "BE"
		app = container("app", 100)
	default:
		app = container("app", 50*(1+random.IntN(14)))
	}
	pod.Spec.Containers = append(pod.Spec.Containers, app)
	return pod
}
