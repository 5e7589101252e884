//go:build cluster

package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/lab"
)

const (
	nodeStates         = "/apis/corral.nri.io/v1alpha1/nodestates"
	numatopologies     = "/apis/nodeinfo.volcano.sh/v1alpha1/numatopologies"
	resourceTopologies = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"
)

// loadSchedulerImage returns the image's name.
func (e *env) loadSchedulerImage() string {
	const image = "localhost/kube-scheduler:lab"
	// The program needs no library, but is position-independent, and so needs the loader.
	loaders, _ := filepath.Glob("/lib*/ld-linux-*.so.*") // the pattern is well formed
	archive, err := lab.ImageArchive(image, e.Program("kube-scheduler"), "/usr/local/bin/kube-scheduler", loaders...)
	e.ok(err)
	e.ok(e.WriteFile("kube-scheduler.tar", archive))
	e.ok(e.LoadIntoContainerd(e.ctx, e.Path("kube-scheduler.tar")))
	return image
}

// useExtender runs the chart's second scheduler, and returns the lists that the agents publish to.
func (e *env) useExtender() (published []string) {
	const topologyAPI = "github.com/k8stopologyawareschedwg/noderesourcetopology-api"
	module, err := exec.Command("go", "-C", e.Repo, "list", "-m", "-f", "{{.Dir}}", topologyAPI).Output()
	e.ok(err)
	published = []string{nodeStates}
	for list, crd := range map[string]string{
		resourceTopologies: filepath.Join(strings.TrimSpace(string(module)), "manifests/crd.yaml"),
		numatopologies:     filepath.Join(e.Repo, "../shared/samples/volcano/nodeinfo.volcano.sh_numatopologies.yaml"),
	} {
		text, err := os.ReadFile(crd)
		if err != nil && list == numatopologies {
			e.t.Log("Volcano's CRD is not beside this checkout, so its objects are not checked")
			continue
		}
		e.ok(errors.Join(err, e.Apply(e.ctx, e.namespace, string(text))))
		published = append(published, list)
	}
	e.upgrade(object{
		"extender":   object{"enabled": true, "scheduler": object{"image": e.loadSchedulerImage(), "replicas": 1}},
		"power":      object{"enabled": true, "nodeConfigs": true, "args": object{"namespace": e.namespace}},
		"publish":    object{"numatopology": true, "nodeResourceTopology": true},
		"colocation": object{"enabled": true},
	})
	e.inCorral("rollout", "status", "deployment/corral-extender")
	return published
}

func (e *env) waitText(path, want string) {
	e.t.Helper()
	e.eventually(func() error {
		var text string
		if err := e.Get(e.ctx, path, &text); err != nil || strings.Contains(text, want) {
			return err
		}
		return fmt.Errorf("%s lacks %s: %.3000s", path, want, text)
	})
}

func TestScheduling(t *testing.T) {
	e := newEnv(t)
	published := e.useExtender()
	e.onTheRealNode(published)
	e.requireCheapAgent(6 * time.Second)

	t.Run("Repairs", func(t *testing.T) {
		long(t, "it waits for probes, and for the agent's next look at its objects")
		e := *e
		e.t = t
		e.ok(e.Do(e.ctx, http.MethodDelete, nodeStates+"/"+cluster.Node, nil, nil))
		e.waitText(nodeStates+"/"+cluster.Node, `"spec"`)
		require.Empty(t, slices.DeleteFunc(e.agentRequests("get"), func(r cluster.Request) bool {
			return !strings.HasPrefix(r.RequestURI, nodeStates)
		}), "the agent polls its object")
		e.hangTheLeadingExtender()
	})
	t.Run("TwoThousandPods", func(t *testing.T) {
		long(t, "the extender's own tests run such sequences without a cluster")
		e := *e
		e.t = t
		e.compareSchedulers(published)
	})
}

// hangTheLeadingExtender returns once a second replica has taken over.
func (e *env) hangTheLeadingExtender() {
	leader := e.podsOf(cluster.Namespace, "app.kubernetes.io/component=extender")[0].Metadata.Name
	e.inCorral("scale", "deployment/corral-extender", "--replicas=2")
	e.inCorral("rollout", "status", "deployment/corral-extender")
	id := e.inCorral("get", "pod", leader, "--output=jsonpath={.status.initContainerStatuses[0].containerID}")
	e.ok(syscall.Kill(e.pidOf(strings.TrimPrefix(id, "containerd://")), syscall.SIGSTOP))
	e.eventually(func() error {
		holder := e.inCorral("get", "lease", "corral-extender", "--output=jsonpath={.spec.holderIdentity}")
		return equal("another holds the lease", holder != "" && !strings.HasPrefix(holder, leader), true)
	})
	pod := sharedPod("after")
	pod.at("spec")["schedulerName"] = "corral"
	e.run(pod)
	e.inCorral("delete", "pod", leader, "--grace-period=1")
	e.inCorral("scale", "deployment/corral-extender", "--replicas=1")
}

func (e *env) compareSchedulers(published []string) {
	t := e.t
	with := e.simulate(published, "-exact", "-scheduler=corral")
	without := e.simulate(nil)
	t.Logf("with the extender: %+v", with)
	t.Logf("without: %+v", without)
	require.Zero(t, with.Refused, with.Refusal)
	require.Zero(t, with.Placeable, with.Stranded)
	require.Equal(t, with.Pods, with.Running+with.Pending+with.Deleted)
	require.NotZero(t, without.Refused, "the nodes were never full, so this proves nothing")
}

func (e *env) onTheRealNode(published []string) {
	through := func(pod object) object {
		pod.at("spec")["schedulerName"] = "corral"
		return pod
	}
	singleNode := object{"volcano.sh/numa-topology-policy": "single-numa-node"}
	first := e.run(through(podOf("first", singleNode, container("app", "1"))))
	cpus := e.grant(first, "app", 1).String()
	require.JSONEq(e.t, fmt.Sprintf(`{"app": %q}`, cpus), e.pod(first).Metadata.Annotations["extender.corral.nri.io/cpus"])
	texts := map[string]string{
		nodeStates:         fmt.Sprintf(`"cpus":%q`, cpus),
		numatopologies:     fmt.Sprintf(`"allocations":{"cpu":%q}`, cpus),
		resourceTopologies: `"value":"pfp0v001`,
	}
	for _, list := range published {
		e.waitText(list+"/"+cluster.Node, texts[list])
	}
	// Only the node's state changes when this pool comes, and the scheduler does not watch that.
	e.usePools("a.yaml", object{
		"a.yaml": "pools: {}",
		"b.yaml": "nodeSelector: {matches: nothing}\npools: {late: {type: shared}}",
	})
	const late = "late"
	e.eventually(func() error {
		pod := through(podOf(late, annotate("late"), container("app", "100m")))
		return e.Do(e.ctx, http.MethodPost, e.path("pods"), pod, nil)
	})
	const unknownPool = `corral: container app: annotation corral.nri.io/container.app: unknown pool "late"`
	e.event("Pod", late, "FailedScheduling", unknownPool)
	e.writePools(object{"a.yaml": "pools: {late: {type: shared}}"})
	e.waitRunning(late)
}

type simulation struct {
	Nodes, Machines, CPUs, Pods, Running, Refused, Deleted, Pending, Placeable int
	Refusal, Stranded                                                          string
}

// simulate schedules 2,000 pods on 50 made-up nodes, and removes them again.
func (e *env) simulate(published []string, args ...string) (result simulation) {
	namespace := fmt.Sprint(e.namespace, "-", len(args))
	e.ok(e.Do(e.ctx, http.MethodPost, "/api/v1/namespaces", object{"metadata": object{"name": namespace}}, nil))
	e.ok(e.WaitNamespace(e.ctx, namespace))
	count := func(list string, want int) {
		e.eventually(func() error {
			var objects struct{ Items []struct{} }
			err := e.Get(e.ctx, list, &objects)
			return errors.Join(err, equal("the objects of "+list, len(objects.Items), want))
		})
	}
	defer func() {
		pods := "/api/v1/namespaces/" + namespace + "/pods"
		e.eventually(func() error { return e.Do(e.ctx, http.MethodDelete, pods, object{"gracePeriodSeconds": 0}, nil) })
		e.ok(e.Do(e.ctx, http.MethodDelete, "/api/v1/nodes?labelSelector=simulated", nil, nil))
		for _, list := range published {
			count(list, 1) // they go with their nodes
		}
	}()
	args = append(args,
		"-kubeconfig="+e.Kubeconfig(),
		"-namespace="+namespace,
		"-machines="+filepath.Join(e.Repo, "../shared/machines"),
	)
	command := e.Command(e.ctx, filepath.Join(e.Repo, "test/bin/simulate"), args...)
	var complaints strings.Builder
	command.Stderr = &complaints
	output, err := command.Output()
	require.NoError(e.t, err, complaints.String())
	require.NotContains(e.t, complaints.String(), "unknown field", "a CRD lacks a field that is published")
	e.ok(json.Unmarshal(output, &result))
	for _, list := range published {
		count(list, result.Nodes+1)
	}
	return result
}
