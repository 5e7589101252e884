package cli

import (
	"testing"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/noise"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func nodeWithAQuietPod() *status.Report {
	shared := func(namespace, pod, name string) status.Container {
		return status.Container{
			Namespace: namespace, Pod: pod, Name: name, PodUID: namespace + pod, State: status.Running, CPUs: bitset.Of(0, 1),
		}
	}
	engine := shared("shop", "db", "engine")
	engine.Exclusive = true
	engine.CPUs = bitset.Of(0, 1, 2)
	engine.ExclusiveCPUs = bitset.Of(2)
	engine.Idle = bitset.Of(18)
	engine.Current = bitset.Of(4, 5)
	engine.Tuning = &status.Tuning{Has: []string{"irqs"}, Lacks: []status.Lack{{Key: "isolate", Cause: "no right"}}}
	stopped := shared("shop", "job", "app")
	stopped.State = status.Held
	return &status.Report{Machine: example.Example(), Containers: []status.Container{
		engine, shared("shop", "db", "logs"), stopped, shared("shop", "web", "app"), shared("test", "web", "app"),
	}}
}

func TestWhatNoiseWatches(t *testing.T) {
	node := nodeWithAQuietPod()
	subjectOf := func(query string) noise.Subject {
		pod, err := choosePod(node, query)
		assert.OK(t, err)
		return pod.subject()
	}
	assert.Equal(t, "a pod", subjectOf("db"), noise.Subject{
		Namespace: "shop", Pod: "db", Containers: []string{"engine"}, Pinned: true, CPUs: bitset.Of(2), Idle: bitset.Of(18),
	})
	assert.Equal(t, "its shared container", subjectOf("db/logs").Watched().String(), "0-1")
	assert.Equal(t, "an unpinned pod", subjectOf("test/web").Pinned, false)

	_, err := choosePod(node, "web")
	assert.Mentions(t, err, "shop/web/app", "test/web/app")
	_, err = choosePod(node, "job")
	assert.Mentions(t, err, "no running container")

	node.Mode = status.DryRun
	assert.Equal(t, "in a dry run", subjectOf("db/engine").Watched().String(), "4-5")
}

func TestNoiseKnowsThePodsTuning(t *testing.T) {
	pod, err := choosePod(nodeWithAQuietPod(), "db")
	assert.OK(t, err)
	both := bitset.Of(2, 18)
	want := noise.Settings{Isolate: both, IRQsAway: both, Failed: map[string]bitset.Set{"isolate": both}}
	assert.Equal(t, "settings", pod.settings(noise.Boot{}), want)
	assert.Equal(t, "lacks", pod.lacks(), []string{"isolate is set for engine, but not in effect: no right"})
}

func TestNoiseNoticesAChangeOfThePod(t *testing.T) {
	pod, err := choosePod(nodeWithAQuietPod(), "db")
	assert.OK(t, err, pod.checkUnchanged(nodeWithAQuietPod(), "db"))
	for want, change := range map[string]func(*status.Container){
		"has restarted": func(c *status.Container) { c.ID = "new" },
		"now has CPU 3": func(c *status.Container) { c.ExclusiveCPUs = bitset.Of(3) },
		"has stopped":   func(c *status.Container) { c.State = status.Held },
	} {
		later := nodeWithAQuietPod()
		change(&later.Containers[0])
		assert.Mentions(t, pod.checkUnchanged(later, "db/engine"), want)
	}
}
