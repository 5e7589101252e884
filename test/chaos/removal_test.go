package chaos

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/corral-nri/corral/test/lab"
)

// With this many containers, the removal is still under way when corral registers.
func TestCorralConnectsWhileAPodIsRemoved(t *testing.T) {
	r := newRun(t)
	pod, err := r.runPod("big")
	require.NoError(t, err)
	for i := range 8 {
		_, err := r.create(pod, fmt.Sprint("c", i), 0, lab.Resources{Request: 10})
		require.NoError(t, err)
	}
	require.NoError(t, r.corral.Kill())
	_, err = r.CRI.StopPodSandbox(r.ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.ID})
	require.NoError(t, err)

	r.corral, err = r.LaunchCorral("--config", r.Path(poolFile))
	require.NoError(t, err)
	require.NoError(t, r.sweep(pod.Name))
	require.NoError(t, r.settle())
}
