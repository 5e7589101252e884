package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/lab"
)

func TestRefusalReachesCrictlWithItsReasonAndChangesNothing(t *testing.T) {
	n := newNode(t)
	web := n.shared("web")
	pod := n.pod(lab.PodSpec{Name: "greedy", Annotations: annotate("exclusive")})

	message := n.refusal(pod, "app", n.everyCPU())
	require.Regexp(t, fmt.Sprintf(`asked for %d exclusive CPUs`, n.host.CPUs.Size()), message, "what was asked")
	require.Contains(t, message, "free:")
	require.Contains(t, message, "would fit: at most")
	n.requireOn(n.host.CPUs, web)

	explanation, err := n.AskCorral(t.Context(), "explain", "greedy/app")
	require.NoError(t, err)
	require.Regexp(t, fmt.Sprintf(`Refused +asked for %d exclusive CPUs`, n.host.CPUs.Size()), explanation)

	// Nothing leaked: the same container can have what does fit.
	n.requireGrant(n.firstCPUs(n.run(pod, "app", oneCPU)), 1)
}

func TestGrantThatWouldStarveTheSharedPoolIsRefused(t *testing.T) {
	n := newNode(t)
	hungry := n.run(n.pod(lab.PodSpec{Name: "web"}), "app", lab.Resources{Request: n.everyCPU().Request - 500})
	pod := n.pod(lab.PodSpec{Name: "db", Annotations: annotate("exclusive")})

	require.Contains(t, n.refusal(pod, "app", oneCPU), "shared")
	n.requireOn(n.host.CPUs, hungry)

	require.NoError(t, hungry.Pod.Remove(t.Context()))
	n.requireGrant(n.firstCPUs(n.run(pod, "app", oneCPU)), 1)
}

func TestBadAnnotationRefusesOnlyItsContainer(t *testing.T) {
	n := newNode(t)
	for i, bad := range []struct{ annotation, fix string }{
		{"exclusiv", "exclusive"},
		{"{pool: exclusive, nuna: single}", "numa"},
		{"{pool: exclusive, smt: whole-core}", "whole-cores"},
	} {
		pod := n.pod(lab.PodSpec{Name: fmt.Sprint("typo", i), Annotations: annotate(bad.annotation)})
		message := n.refusal(pod, "app", oneCPU)
		require.Contains(t, message, "corral.nri.io/container.app")
		require.Contains(t, message, bad.fix)

		sidecar := n.run(pod, "sidecar", small)
		require.Equal(t, "shared", n.first(sidecar).Env["CORRAL_POOL"])
	}
}
