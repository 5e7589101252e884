//go:build cluster

package suite

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
)

// waitKubectl runs kubectl until it succeeds and prints all the texts, with one space for each run of white space.
func (e *env) waitKubectl(command string, texts ...string) string {
	e.t.Helper()
	var output string
	e.eventually(func() error {
		var err error
		output, err = e.Kubectl(e.ctx, strings.Fields(command)...)
		if err != nil {
			return err
		}
		for _, text := range texts {
			if !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
				return fmt.Errorf("kubectl %s lacks %q:\n%s", command, text, output)
			}
		}
		return nil
	})
	e.t.Logf("$ kubectl %s\n%s", command, output)
	return output
}

func TestKubectlPluginAnswersOperatorsAndTenants(t *testing.T) {
	e := newEnv(t)
	t.Setenv("PATH", filepath.Join(e.Repo, "bin")+":"+os.Getenv("PATH"))
	cpus := e.useFixedPool()
	e.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
	e.kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor")
	e.kubectl("create", "clusterrolebinding", e.namespace, "--clusterrole=corral-reader", "--user=operator")
	e.afterwards(func() { e.kubectl("delete", "clusterrolebinding", e.namespace) })
	e.waitKubectl("get nodestates", cluster.Node+" placing", fmt.Sprint("rt=", cpus.Size()))

	e.run(e.fixedPod("holder"))
	e.create(e.fixedPod("latecomer"))
	explain := "corral explain -n " + e.namespace
	e.waitKubectl("get nodestates", "rt=0")
	e.waitKubectl("corral nodes --as operator", fmt.Sprintf("%s placing rt %d 0 0", cluster.Node, cpus.Size()))
	e.waitKubectl("corral status --as operator "+cluster.Node,
		"A exclusive", fmt.Sprintf("A %s/holder/app rt %s", e.namespace, cpus))
	e.waitKubectl("corral doctor --as operator", "node: 1 of 1 ready", cluster.Node+": corral is running and connected")
	e.waitKubectl(explain+" holder --as operator", "Exclusive "+cpus.String(), "Why It asks for")
	e.waitKubectl(explain+" latecomer --as operator", "too few CPUs are free")

	for _, tenant := range []string{"--as=viewer", "--as=editor"} {
		e.waitKubectl(explain+" holder "+tenant, "Verdict pinned", "CPUs "+cpus.String(), "Events P")
		why := e.waitKubectl(explain+" latecomer "+tenant, "Verdict unscheduled", `Pool "rt" has too little room on 1 node`)
		require.NotContains(t, why, "holder")
		_, err := e.try("get", "nodestates", tenant)
		require.ErrorContains(t, err, "forbidden")
	}

	e.remove("latecomer")
	e.remove("holder")
	// The stock scheduler knows no devices, so it is the node that says no.
	e.create(podOf("lost", annotate("{pool: rt, cpus: 1, near: nosuchnic0}"), container("app", "100m")))
	e.waitKubectl(explain+" lost --as=viewer", "Verdict refused", "nosuchnic0")
}
