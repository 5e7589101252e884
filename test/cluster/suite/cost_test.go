//go:build cluster

package suite

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
)

func (e *env) residentMiB(container string) float64 {
	e.t.Helper()
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", e.pidOf(e.containerID(cluster.Namespace, container, ""))))
	e.ok(err)
	match := regexp.MustCompile(`VmRSS:\s+(\d+) kB`).FindSubmatch(content)
	require.NotNil(e.t, match)
	kiB, err := strconv.ParseFloat(string(match[1]), 64)
	e.ok(err)
	return kiB / 1024
}

func (e *env) agentRequests(verbs ...string) []cluster.Request {
	e.t.Helper()
	requests, err := e.RequestsBy("corral-agent")
	e.ok(err)
	return slices.DeleteFunc(requests, func(r cluster.Request) bool { return !slices.Contains(verbs, r.Verb) })
}

func TestAgentIsCheapAtRest(t *testing.T) {
	e := newEnv(t)
	e.useFixedPool()
	e.create(sharedPod("web"))
	db := e.run(e.fixedPod("db"))
	e.event("Pod", db, "Placed", "rt")
	e.requireCheapAgent(15 * time.Second)
}

func (e *env) requireCheapAgent(watchFor time.Duration) {
	t := e.t
	writes := func() []cluster.Request { return e.agentRequests("create", "update", "patch", "delete") }
	e.eventually(func() error {
		before := len(writes())
		time.Sleep(2 * time.Second)
		return equal("the number of writes", len(writes()), before)
	})

	before := writes()
	require.NotEmpty(t, before, "the audit log missed the event")
	time.Sleep(watchFor) // What is observed is that nothing happens.
	require.Empty(t, writes()[len(before):], "the agent wrote at rest")

	agent := e.residentMiB("agent")
	t.Logf("resident memory: agent %.1f MiB, daemon %.1f MiB", agent, e.residentMiB("corral"))
	require.Less(t, agent, 40.0)

	reads := e.agentRequests("list", "watch")
	require.NotEmpty(t, reads)
	for _, read := range reads {
		require.Contains(t, read.RequestURI, "fieldSelector=", "the agent reads more than its own node's objects")
	}
}
