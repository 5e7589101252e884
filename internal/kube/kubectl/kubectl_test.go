package kubectl

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/summary"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/apiserver"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

// mixedCluster has a node in each state that a reader must tell apart.
func mixedCluster(t *testing.T) *testCluster {
	c := newCluster(t)
	c.publish(c.place("busy", rtPod("bank", "ledger", "3")))
	c.addNode("bare", false)

	static := c.place("static")
	static.Report.Mode = status.StandingBack
	static.Report.StandingBack = "the policy is static"
	static.Findings = []summary.Finding{{Check: "cpu-manager", Level: "error", Message: "it is static", Fix: "migrate"}}
	c.publish(static)

	c.addNode("deserted", false)
	assert.OK(t, c.Add(apiserver.NodeStates, c.stateOf(c.place("deserted"))))

	lost := &corev1.Node{}
	lost.Name = "lost"
	lost.Labels = map[string]string{mark.ReadyLabel: "true"}
	lost.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	assert.OK(t, c.Add(apiserver.Nodes, lost), c.Add(apiserver.NodeStates, c.stateOf(c.place("lost"))))

	old := c.stateOf(c.place("old"))
	old.Status = nil
	c.addNode("old", false)
	assert.OK(t, c.Add(apiserver.NodeStates, old))
	return c
}

func TestNodesShowsRoomOnlyWhereItCanBeHad(t *testing.T) {
	c := mixedCluster(t)
	assert.Equal(t, "the table", "\n"+c.runVerbatim(0, "nodes"), `
NODE       STATE           POOL        HELD   FREE   ONE-NUMA
bare       absent          -           -      -      -
busy       placing         rt          3      1      1
busy       placing         exclusive   0      3      3
deserted   stale           -           -      -      -
lost       not-ready       -           -      -      -
old        unreadable      -           -      -      -
static     standing-back   -           -      -      -
`)
	wantText(t, c.run(0, "nodes", "-o", "json"), `{ "name": "rt", "held": 3, "free": 1, "oneNUMA": 1 }`)
}

func TestNodesReadsEveryPage(t *testing.T) {
	const size = 1201
	c := newCluster(t)
	for i := range size {
		c.addNode(fmt.Sprint("node-", i), false)
	}
	assert.Equal(t, "the rows", strings.Count(c.run(0, "nodes"), "absent"), size)
}

func TestStatusDrawsTheMapOnlyWhereCorralPlaces(t *testing.T) {
	c := mixedCluster(t)
	wantText(t, c.run(0, "status", "busy"),
		"Node busy State placing", "A A A +", "A bank/ledger/app rt 4-6", "rt exclusive 4-7 1 free; fits 1")
	wantText(t, c.run(0, "status", "node/busy", "-o", "json"), `"name": "busy"`, `"exclusiveCPUs": "4-6"`, `"machine"`)
	reasons := map[string]string{"static": "the policy is static", "deserted": "stale", "old": "older release"}
	for name, why := range reasons {
		output := c.run(0, "status", name)
		wantText(t, output, why)
		wantNoText(t, output, "free")
	}
}

func TestDoctorGathersTheNodesFindings(t *testing.T) {
	c := newCluster(t)
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		c.publish(c.place(name))
		c.addChartPod("node", name, corev1.ConditionTrue)
	}
	wantText(t, c.run(0, "doctor"), "node: 5 of 5 ready", "a, b, c and 2 more: corral is running", "0 errors, 0 warnings")
	var d diagnosis
	assert.OK(t, json.Unmarshal([]byte(c.runVerbatim(0, "doctor", "-o", "json")), &d))
	assert.Equal(t, "the nodes", d.Findings[1].Nodes, []string{"a", "b", "c", "d", "e"})

	wantText(t, c.run(1, "doctor", "-n", "other"), `namespace "other" has no pod`)
	c.addChartPod("scheduler", "a", corev1.ConditionFalse)
	wantText(t, c.run(1, "doctor"), "error pods scheduler: 0 of 1 ready", "describe pod scheduler-a")
}

func TestDoctorPassesNoNodeForLackOfEvidence(t *testing.T) {
	c := mixedCluster(t)
	unexamined := c.place("unexamined")
	unexamined.Findings = nil
	c.publish(unexamined)
	silent := c.place("silent")
	silent.Silent = true
	c.publish(silent)
	c.publish(c.place("vacated"))
	for _, name := range []string{"busy", "deserted", "lost", "old", "silent", "static", "unexamined"} {
		c.addChartPod("node", name, corev1.ConditionTrue)
	}
	wantText(t, c.run(1, "doctor"),
		"warning node bare, vacated: corral does not run here",
		"error node deserted: corral's agent has stopped reporting",
		"warning node lost: the node is not ready",
		"warning node old: cannot read its NodeState",
		"error node silent: corral's daemon does not answer",
		"error cpu-manager static: it is static Fix: migrate",
		"warning node unexamined: the daemon has not examined")
}

func TestMistakesSayWhatToDo(t *testing.T) {
	c := mixedCluster(t)
	for args, advice := range map[string]string{
		"nodes --as shop":       "corral-reader",
		"status busy --as shop": "corral-reader",
		"doctor --as shop":      "corral-reader",
		"nodes -o yaml":         "text or json",
		"nodes busy":            "takes no argument",
		"nodes --context other": `"other"`,
		"nodes --colour":        "see `kubectl corral nodes --help`",
		"node":                  "Did you mean this? nodes",
		"status":                "one argument, a node",
		"status nowhere":        `there is no node "nowhere"`,
		"status a,b=c":          "cannot be a node's name",
		"status bare":           "published nothing",
		"explain ledger":        `namespace "shop" has no pod "ledger"`,
		"explain bank/ledger":   "give its namespace with -n",
	} {
		wantText(t, c.run(1, strings.Fields(args)...), advice)
	}
	empty := newClusterOf(t, apiserver.Nodes, apiserver.Pods)
	wantText(t, empty.run(1, "nodes"), "install corral's chart")
	wantText(t, empty.run(1, "doctor"), "install corral's chart")
}
