//go:build cluster

package suite

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
)

const (
	labelOfReadyNodes = "corral.nri.io/ready"
	conditionOfPins   = "corral.nri.io/Placed"
)

func (e *env) readyLabelOf(node string) string {
	e.t.Helper()
	var found struct {
		Metadata struct{ Labels map[string]string }
	}
	e.ok(e.Get(e.ctx, "/api/v1/nodes/"+node, &found))
	return found.Metadata.Labels[labelOfReadyNodes]
}

// pinsOf returns the status and the message of a pod's condition, or "".
func (e *env) pinsOf(name string) string {
	e.t.Helper()
	var found struct {
		Status struct {
			Conditions []struct{ Type, Status, Message string }
		}
	}
	e.ok(e.Get(e.ctx, e.path("pods", name), &found))
	for _, c := range found.Status.Conditions {
		if c.Type == conditionOfPins {
			return c.Status + " " + c.Message
		}
	}
	return ""
}

func (e *env) waitPins(name, want string) {
	e.t.Helper()
	e.eventually(func() error { return equal("the condition of "+name, e.pinsOf(name), want) })
}

func TestReadyLabelIsOnlyWhereCorralRuns(t *testing.T) {
	e := newEnv(t)
	label := func(value any) object { return object{"labels": object{labelOfReadyNodes: value}} }
	for name, annotations := range map[string]object{"by-hand": nil, "gone": {"corral.nri.io/threads-per-core": "1"}} {
		metadata := label("true").with("name", name).with("annotations", annotations)
		e.ok(e.Do(e.ctx, http.MethodPost, "/api/v1/nodes", object{"metadata": metadata}, nil))
		e.afterwards(func() { e.ok(e.Do(e.ctx, http.MethodDelete, "/api/v1/nodes/"+name, nil, nil)) })
	}
	e.ok(e.Do(e.ctx, http.MethodPatch, nodePath, object{"metadata": label(nil)}, nil))
	e.eventually(func() error { return equal("the label", e.readyLabelOf(cluster.Node), "true") })

	send := e.asAgent()
	e.ok(send(http.MethodPatch, nodePath, object{"metadata": label(nil)}))
	require.ErrorContains(t, send(http.MethodPatch, "/api/v1/nodes/by-hand", object{"metadata": label(nil)}), "own node")
	hostname := object{"metadata": object{"labels": object{"kubernetes.io/hostname": nil}}}
	require.ErrorContains(t, send(http.MethodPatch, nodePath, hostname), "no label")
	janitor := e.As(strings.TrimSpace(e.inCorral("create", "token", "corral-scheduler")))
	for _, change := range []object{hostname, {"metadata": label("yes")}, {"spec": object{"unschedulable": true}}} {
		require.ErrorContains(t, janitor.Do(e.ctx, http.MethodPatch, nodePath+"?dryRun=All", change, nil), "only remove")
	}

	t.Run("Janitor", func(t *testing.T) {
		long(t, "it waits out the janitor's grace")
		e := *e
		e.t = t
		// The test's two nodes have no kubelet, so it keeps them ready itself.
		for start := time.Now(); e.readyLabelOf("gone") != ""; time.Sleep(2 * time.Second) {
			require.Less(t, time.Since(start), 5*time.Minute, "the label has stayed")
			ready := object{"type": "Ready", "status": "True", "lastHeartbeatTime": time.Now().Format(time.RFC3339)}
			beat := object{"status": object{"conditions": []object{ready}}}
			e.ok(e.Do(e.ctx, http.MethodPatch, "/api/v1/nodes/gone/status", beat, nil))
			e.ok(e.Do(e.ctx, http.MethodPatch, "/api/v1/nodes/by-hand/status", beat, nil))
		}
		require.Equal(t, "true", e.readyLabelOf("by-hand"))
	})
}

func TestAPodShowsItsCPUsThroughResizesAndRestarts(t *testing.T) {
	e := newEnv(t)
	withRule := object{"rule.yaml": "pools: {}\nrules: [{match: {labels: {app: db}, wholeCPUs: true}, use: exclusive}]"}
	e.usePools("rule.yaml", withRule)
	claim := object{"conditions": []object{{"type": conditionOfPins, "status": "True", "message": "app: CPUs 1"}}}
	web := e.create(podOf("web", nil, container("web", "100m")).with("status", claim))
	db := e.run(podOf("db", nil, container("app", "1")))
	cpus := e.grant(db, "app", 1)
	var pinned string
	e.eventually(func() error {
		pinned = e.pinsOf(db)
		return equal(pinned, strings.HasPrefix(pinned, fmt.Sprintf("True app: CPUs %s, NUMA nodes ", cpus)), true)
	})
	require.Empty(t, e.pinsOf(web))
	moved := object{"status": object{"message": "moved"}}
	require.ErrorContains(t, e.asAgent()(http.MethodPatch, e.path("pods", db, "status"), moved), "but the condition")

	resizeTo := func(cpu string) {
		to := object{"requests": object{"cpu": cpu}, "limits": object{"cpu": cpu}}
		e.eventually(func() error { return e.resize(db, to) })
	}
	// While it knows the rule, the webhook denies a resize that unpins.
	e.writePools(object{"none.yaml": "pools: {}"})
	e.waitPoolFile("none.yaml")
	resizeTo("900m")
	e.waitPins(db, "False app: not pinned")
	require.Equal(t, "Warning", e.event("Pod", db, "Unpinned", "it requests 900m").Type)

	// The new agent has only the condition to remember the loss by.
	old := e.containerID(cluster.Namespace, "corral", "")
	labelWrites := e.nodePatches()
	e.inCorral("rollout", "restart", "daemonset/corral")
	e.containerID(cluster.Namespace, "corral", old)
	e.ok(e.WaitCorral(e.ctx))
	e.writePools(withRule)
	e.waitPoolFile("rule.yaml")
	resizeTo("1")
	e.event("Pod", db, "Repinned", "is pinned again")
	e.waitPins(db, strings.Replace(pinned, "CPUs "+cpus.String(), "CPUs "+e.now(db, "app"), 1))
	require.Equal(t, labelWrites, e.nodePatches(), "the node's label changed in the handover")

	page := e.agentMetrics()
	require.Contains(t, page, "corral_agent_daemon_reachable 1\n")
	require.Contains(t, page, `corral_agent_events_total{reason="Unpinned"} 0`)
	require.Regexp(t, `corral_agent_api_writes_total\{result="ok"\} [1-9]`, page)
}

// nodePatches counts the agents' changes of the node's labels and annotations.
func (e *env) nodePatches() (count int) {
	for _, r := range e.agentRequests("patch") {
		if r.RequestURI == nodePath {
			count++
		}
	}
	return count
}

func (e *env) agentMetrics() string {
	e.t.Helper()
	var page string
	e.eventually(func() error {
		pods := e.podsOf(cluster.Namespace, daemonPods)
		if len(pods) != 1 {
			return fmt.Errorf("corral has %d pods", len(pods))
		}
		return e.Get(e.ctx, corralPods+"/"+pods[0].Metadata.Name+":9468/proxy/metrics", &page)
	})
	return page
}

func TestTroublesThatRefuseNothingAreEvents(t *testing.T) {
	e := newEnv(t)
	pool := e.useFixedPool()
	db := e.run(e.fixedPod("db"))
	resize := object{"web": object{"requests": object{"cpu": "1"}}}
	tooMuch := fmt.Sprintf("%dm", 1000*e.host.Without(pool).Size()+100)
	web := e.run(podOf("web", object{"pod.kubernetes.io/resizeResources": resize.String()}, container("web", tooMuch)))

	e.event("Node", cluster.Node, "PoolOverfilled", `pool "shared"`)
	e.event("Pod", web, "ResizeIgnored", "colocation.enabled is off")

	e.writePools(object{"fixed.yaml": strings.Replace(e.fixedPool(), "rt:", "realtime:", 1)})
	e.event("Pod", db, "RestartAtRisk", `"rt"`)
}

func TestExtenderKeepsSharedFromOverfilling(t *testing.T) {
	long(t, "it takes two rollouts, and the extender's own tests have the rule")
	e := newEnv(t)
	e.useExtender()
	pool := e.useFixedPool()
	e.waitText(nodeStates+"/"+cluster.Node, "allowUnrequested")
	web := podOf("too-much", nil, container("web", fmt.Sprintf("%dm", 1000*e.host.Without(pool).Size()+100)))
	owner := e.fixedPod("owner")
	for _, pod := range []object{web, owner} {
		pod.at("spec")["schedulerName"] = "corral"
	}
	e.run(owner)
	e.event("Pod", e.create(web), "FailedScheduling", `corral: its pool "shared" has too few CPUs`)
}
