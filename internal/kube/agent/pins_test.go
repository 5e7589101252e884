package agent

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func onCPU(name string, cpu int) status.Container {
	return status.Container{
		Namespace:     "a",
		Pod:           "db",
		PodUID:        "u",
		Name:          name,
		Pool:          "rt",
		Exclusive:     true,
		ExclusiveCPUs: bitset.Of(cpu),
		NUMANodes:     bitset.Of(0),
	}
}

func onShared(name string) status.Container {
	return status.Container{Namespace: "a", Pod: "db", PodUID: "u", Name: name, Pool: "shared", MilliCPU: 1200}
}

func TestTheConditionAndEventsFollowAPodsLife(t *testing.T) {
	type containers = []status.Container
	const pinned = "app: CPUs 2, NUMA nodes 0, pool rt"
	pod := parse[corev1.Pod](t, "{metadata: {namespace: a, name: db, uid: u}, spec: {initContainers: [{name: setup}]}}")
	for _, step := range []struct {
		what       string
		corral     presence
		containers containers
		condition  string
		event      reason
	}{
		{"an ordinary pod", present, containers{onShared("setup")}, "", ""},
		{"it is not doubted", away, nil, "", ""},
		{"init", present, containers{onCPU("setup", 1)}, "True setup: CPUs 1, NUMA nodes 0, pool rt", ""},
		{"start", present, containers{onCPU("app", 2), onShared("log")}, "True " + pinned, ""},
		{"resize to a fraction", present, containers{onShared("app")}, "False app: not pinned", unpinned},
		{"a crash without CPUs", present, nil, "False app: not pinned", ""},
		{"its restart", present, containers{onShared("app")}, "False app: not pinned", ""},
		{"resize back", present, containers{onCPU("app", 2)}, "True " + pinned, repinned},
		{"an outage", away, nil, "Unknown " + pinned, ""},
		{"its end", present, containers{onCPU("app", 2)}, "True " + pinned, ""},
		{"beside its predecessor", present, containers{onShared("app"), onCPU("app", 2)}, "True " + pinned, ""},
		{"a crash", present, nil, "False app: stopped", ""},
		{"a restart", present, containers{onCPU("app", 2)}, "True " + pinned, ""},
		{"a resize stops it", present, nil, "False app: stopped", ""},
		{"it comes back unpinned", present, containers{onShared("app")}, "False app: not pinned", unpinned},
		{"and is resized back", present, containers{onCPU("app", 2)}, "True " + pinned, repinned},
		{"a release", left, nil, "", unpinned},
	} {
		byPod := containersByPod(&status.Report{Containers: step.containers})
		update := updatePins(pod, step.corral, byPod[keyOf(pod)])
		condition := ""
		pod.Status.Conditions = nil
		if c := update.condition; c != nil {
			condition = string(c.Status) + " " + c.Message
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady}, *c}
		}
		var events reason
		for _, n := range update.notices {
			events += n.reason
		}
		assert.Equal(t, step.what+": the condition", condition, step.condition)
		assert.Equal(t, step.what+": the events", events, step.event)

		trimPod(pod)
		again := updatePins(pod, step.corral, byPod[keyOf(pod)])
		assert.Equal(t, step.what+": the next round", again, pinUpdate{condition: update.condition})
	}
}

func TestAPodCannotClaimAnothersCPUs(t *testing.T) {
	byPod := containersByPod(&status.Report{Containers: []status.Container{onCPU("app", 2)}})
	for metadata, want := range map[string]int{
		"{namespace: a, name: db, uid: mirror, annotations: {kubernetes.io/config.mirror: u}}": 1,
		"{namespace: b, name: db, uid: forger, annotations: {kubernetes.io/config.mirror: u}}": 0,
		"{namespace: a, name: db, uid: successor}":                                             0,
	} {
		assert.Equal(t, metadata, len(byPod[keyOf(parse[corev1.Pod](t, "metadata: "+metadata))]), want)
	}
}
