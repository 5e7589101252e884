package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/lab"
)

const toleration = "tolerate-missing-plugins.noderesource.dev"

func TestRequiredPluginsCheckMakesContainersWait(t *testing.T) {
	n := emptyNode(t)
	n.ExtraSnippet = n.contrib("containerd", "require-corral.toml")
	if n.CRIO != "" {
		n.ExtraSnippet = n.contrib("cri-o", "20-require-corral.conf")
	}
	n.startRuntime()
	if !n.canRequirePlugins() {
		t.Skip("this runtime has no required-plugins check")
	}
	n.run(n.pod(lab.PodSpec{Name: "corral", Annotations: map[string]string{toleration: "true"}}), "app", small)
	pod := n.pod(lab.PodSpec{Name: "db", Annotations: annotate("exclusive")})
	require.Regexp(t, "required plugin.*corral", n.refusal(pod, "app", oneCPU))

	n.startCorral()
	db := n.run(pod, "app", oneCPU)
	grant := n.firstCPUs(db)
	n.requireGrant(grant, 1)
	require.Regexp(t, "^ok: containers wait.*"+toleration, n.requiredFinding())

	// Older runtimes notice that a plugin is gone only at their next event: here, the pod's start.
	require.NoError(t, n.corral.Kill())
	later := n.pod(lab.PodSpec{Name: "later"})
	require.Regexp(t, "required plugin.*corral", n.refusal(later, "web", small))
	n.requireOn(grant, db)

	n.startCorral()
	require.Equal(t, n.host.Without(grant).String(), n.firstCPUs(n.run(later, "web", small)).String())
}

func TestDoctorSaysThatTheRequiredPluginsCheckIsOff(t *testing.T) {
	n := newNode(t)
	want := "cannot make them wait"
	if n.canRequirePlugins() {
		want = "to make them wait"
	}
	require.Regexp(t, "^warning: .*"+want, n.requiredFinding())
}

// requiredFinding returns what doctor says of the required-plugins check.
func (n *node) requiredFinding() string {
	n.t.Helper()
	// Its exit status is about the other findings, some of which are the host's.
	output, exit := n.Command(n.t.Context(), n.Corral, "doctor", "-o", "json",
		"--nri-socket", lab.NRISocket, "--state-dir", lab.StateDir).Output()
	var diagnosis struct {
		Findings []struct{ Check, Level, Message, Fix string }
	}
	require.NoError(n.t, json.Unmarshal(output, &diagnosis), "doctor's exit: %v", exit)
	for _, f := range diagnosis.Findings {
		if f.Check == "required" {
			return fmt.Sprintf("%s: %s; %s", f.Level, f.Message, f.Fix)
		}
	}
	return "no such finding in " + string(output)
}
