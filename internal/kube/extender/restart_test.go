package extender

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestStoppedContainerThatWillRestartStillCounts(t *testing.T) {
	const ruled = "restartPolicy: Never\nrestartPolicyRules: "
	const on42 = ruled + "[{action: Restart, exitCodes: {operator: In, values: [42]}}]"
	const unless0 = ruled + "[{action: Restart, exitCodes: {operator: NotIn, values: [0]}}]"
	const all = ruled + "[{action: RestartAllContainers, exitCodes: {operator: In, values: [42]}}]"
	for name, test := range map[string]struct {
		pod          corev1.RestartPolicy
		own, sibling string
		exitCode     int32
		counts       bool
	}{
		"always":               {pod: "Always", counts: true},
		"succeeded":            {pod: "OnFailure"},
		"failed":               {pod: "OnFailure", exitCode: 1, counts: true},
		"never":                {pod: "Never", exitCode: 1},
		"its own always":       {pod: "Never", own: "restartPolicy: Always", counts: true},
		"its own never":        {pod: "Always", own: "restartPolicy: Never", exitCode: 1},
		"its own on failure":   {pod: "Never", own: "restartPolicy: OnFailure", exitCode: 1, counts: true},
		"a listed code":        {pod: "Never", own: on42, exitCode: 42, counts: true},
		"another code":         {pod: "Never", own: on42, exitCode: 1},
		"an excepted code":     {pod: "Never", own: unless0},
		"not an excepted code": {pod: "Never", own: unless0, exitCode: 1, counts: true},
		"a sibling's rule":     {pod: "Never", sibling: on42, exitCode: 42},
		"a restart of all":     {pod: "Never", sibling: all, counts: true},
	} {
		holder := parse(t, exclusive, "28")
		holder.Spec.RestartPolicy = test.pod
		sibling := corev1.Container{Name: "sibling"}
		assert.OK(t, yaml.Unmarshal([]byte(test.own), &holder.Spec.Containers[0]))
		assert.OK(t, yaml.Unmarshal([]byte(test.sibling), &sibling))
		holder.Spec.Containers = append(holder.Spec.Containers, sibling)
		bindTo(holder, "n", corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: test.exitCode}})
		c := newCluster()
		c.SetState("n", emptyNode())
		c.SetPod(trimmed(holder))
		accepted, _ := c.Filter(parse(t, exclusive, "4"), []string{"n"})
		assert.Equal(t, name, len(accepted) == 0, test.counts)
	}
}
