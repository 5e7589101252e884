package crio

import (
	"fmt"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestHook(t *testing.T) {
	pod := Read(map[string]string{
		QuotaKey:                   "disable",
		IRQKey + "/poller":         "housekeeping",
		IRQKey + "/mixed":          "true",
		SharedKey + "/mixed":       "enable",
		LoadBalancingKey + "/idle": "enable",
		QuotaKey + "/exempt":       "enable",
		CStatesKey + "/exempt":     "disable", // CRI-O reads it only for a whole pod
	})
	for container, want := range map[string]string{"poller": IRQKey, "mixed": SharedKey, "idle": QuotaKey, "exempt": ""} {
		assert.Equal(t, container, pod.Hook(container, true, 2000), want)
	}
	assert.Equal(t, "not Guaranteed", pod.Hook("poller", false, 2000), "")
	assert.Equal(t, "a part of a CPU", pod.Hook("poller", true, 1500), "")
	assert.Equal(t, "it tunes", pod.Tunes(), true)
}

func TestPodThatTunesNothing(t *testing.T) {
	pod := Read(map[string]string{
		QuotaKey:                      "enable",
		LoadBalancingKey:              "housekeeping",
		GovernorKey:                   "",
		SharedKey:                     "enable",
		workloadPrefix + "management": "{}",
	})
	assert.Equal(t, "the pod", pod, Pod{Partitioned: true})
	assert.Equal(t, "it tunes", pod.Tunes(), false)
}

func TestNothingIsKeptPastTheLimit(t *testing.T) {
	annotations := map[string]string{}
	for i := range MaxContainerKeys {
		annotations[fmt.Sprint(QuotaKey, "/c", i)] = "disable"
	}
	assert.Equal(t, "it is past the limit", Read(annotations).PastLimit, false)
	annotations[SharedKey+"/app"] = "enable"
	pod := Read(annotations)
	assert.Equal(t, "the pod", pod, Pod{PastLimit: true})
	assert.Equal(t, "it tunes", pod.Tunes(), true)
}
