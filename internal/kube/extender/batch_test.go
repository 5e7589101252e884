package extender

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

func batchList(names podspec.ResourceNames, milliCPU, memory string) corev1.ResourceList {
	return corev1.ResourceList{names.CPU: resource.MustParse(milliCPU), names.Memory: resource.MustParse(memory)}
}

func TestBatchPodPrefersTheNodeWithMostReclaimedResourcesLeft(t *testing.T) {
	for dialect, names := range podspec.BatchNames {
		c := newCluster()
		nodes := []string{"empty", "busy", "without an offer"}
		for _, name := range nodes {
			c.SetState(name, emptyNode())
		}
		offering := &corev1.Node{Status: corev1.NodeStatus{Allocatable: batchList(names, "1000", "2000Mi")}}
		c.SetKubelet("empty", KubeletOf(offering))
		c.SetKubelet("busy", KubeletOf(offering))
		asking := func(annotations string, requests corev1.ResourceList, node string) *corev1.Pod {
			pod := parse(t, annotations, "0")
			pod.Spec.Containers[0].Resources.Requests = requests
			pod.Spec.NodeName = node
			return pod
		}
		const reclaimed = katalyst.LevelKey + ": reclaimed_cores"
		c.SetPod(asking("", batchList(names, "200", "800Mi"), "busy"))
		c.SetPod(asking(reclaimed, nil, "busy"))
		c.SetPod(asking("", nil, "empty"))

		sized := asking("", batchList(names, "300", "600Mi"), "")
		assert.Equal(t, string(dialect), c.Score(sized, nodes), []int64{7, 3, 0})
		assert.Equal(t, "without a request", c.Score(asking(reclaimed, nil, ""), nodes), []int64{9, 5, 0})
		assert.Equal(t, "an ordinary pod", c.Score(asking("", nil, ""), nodes), []int64{0, 0, 0})
	}
}

func TestOnlyAMissingBatchRequestGetsKatalystsDefault(t *testing.T) {
	asking := func(milliCPU string) corev1.Container {
		requests := corev1.ResourceList{katalyst.ReclaimedCPU: resource.MustParse(milliCPU)}
		return corev1.Container{Resources: corev1.ResourceRequirements{Requests: requests}}
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{asking("0"), {}}}}
	assert.Equal(t, "the sum", batchOf(pod).Weight, workload.Amounts{MilliCPU: 100, Memory: 400 << 20})
	pod.Spec.InitContainers = []corev1.Container{asking("4000")}
	pod.Spec.Overhead = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m")}
	assert.Equal(t, "with more", batchOf(pod).Weight, workload.Amounts{MilliCPU: 4250, Memory: 400 << 20})
}
