//go:build cluster

package suite

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/guestcluster"
)

// claimValues leave the shared pool only the first core.
const claimValues = `
pools:
  pools.yaml:
    pools:
      claims: {type: exclusive, cpus: 2-7, dra: true}
`

var claimDevices = map[string]int{"cpudevnuma000": 2, "cpudevnuma001": 4}

func TestAClaimGetsCPUsBesideItsDevice(t *testing.T) {
	long(t)
	e := newEnv(t)
	stopDriver, err := e.StartGPUDriver(e.ctx)
	e.ok(err)
	t.Cleanup(func() {
		e.removeAll()
		e.ok(stopDriver())
	})
	e.step("Install", func() {
		e.install(claimValues)
		e.waitClaimDevices()
	})

	// Node 0 has room too, and the scheduler takes the first device that fits.
	var trainer pod
	var cpus cpuset.CPUSet
	e.step("OnTheDevicesNode", func() {
		// It leaves the node's first core free, to which a claim that corral had forgotten would move.
		first := e.waitPod(e.createClaimant(coreOfNode1("first")), pod.checkReady)
		trainer = e.createClaimant(cluster.ClaimTemplate{Name: "trainer", CPUs: 2, Beside: guestcluster.GPUDriver})
		trainer = e.waitPod(trainer, pod.checkReady)
		e.remove(first)
		cpus = e.grant(trainer, 2)
		require.Equal(e.t, "6-7", cpus.String())
		e.requireHolds(trainer, cpus)
	})
	e.check("AForgedVariableGetsNothing", func() { e.forgeClaimOf(trainer, cpus) })
	// The pod comes before its template, or the webhook would deny it.
	e.check("ABadClaimSaysWhy", func() {
		template := cluster.ClaimTemplate{Name: "bad", CPUs: 2, Options: map[string]string{"smt": "sideways"}}
		bad := e.create(claimantOf(template))
		defer e.remove(bad)
		e.ok(e.CreateClaimTemplate(e.ctx, e.namespace, template))
		e.waitEvent(bad, "FailedPrepareDynamicResources", "sideways")
		e.requireOnlyClaimOf(trainer)
	})
	e.check("TheAgentIsSmall", func() {
		resident := e.residentMiB(e.pid(e.daemon().cgroupOf("agent")))
		e.t.Logf("the agent has %.1f MiB", resident)
		require.Less(e.t, resident, 48.0)
	})

	for _, restart := range []struct {
		name string
		run  func()
	}{
		{"Daemon", func() { e.crash(e.daemon(), "corral") }},
		{"Agent", func() { e.crash(e.daemon(), "agent") }},
		{"Kubelet", func() { e.ok(e.RestartKubelet(e.ctx, "")) }},
	} {
		e.step("RestartThe"+restart.name, func() {
			restart.run()
			e.daemon()
			e.waitClaimDevices()
			e.requireUndisturbed(trainer)
			e.requireHolds(trainer, cpus)
		})
	}
	// It comes last, so that it is placed by what the others have read back.
	e.step("RestartTheContainer", func() {
		trainer = e.crash(trainer, "app")
		require.Equal(e.t, cpus.String(), e.grant(trainer, 2).String())
		e.requireHolds(trainer, cpus)
	})

	var late pod
	e.step("AClaimThatDoesNotFitStaysPending", func() {
		e.waitPod(e.createClaimant(coreOfNode1("filler")), pod.checkReady)
		late = e.createClaimant(coreOfNode1("late"))
		e.waitEvent(late, "FailedScheduling", "cannot allocate all claims")
	})
	e.step("ThePodEndsWhileCorralIsDown", func() {
		e.whileDown(func() { e.endContainers(trainer) })
		e.waitGone(trainer)
	})
	// Node 1 has no other core, so a leak would keep it from starting.
	e.step("ThePendingClaimRuns", func() {
		late = e.waitPod(late, pod.checkReady)
		require.Equal(e.t, cpus.String(), e.grant(late, 2).String())
		require.Len(e.t, e.readAll("/run/cdi/*"), 2)
	})
}

// coreOfNode1 asks for no more than node 0 has free, since the scheduler of Kubernetes 1.34
// also checks every request against the first device of the slice.
func coreOfNode1(name string) cluster.ClaimTemplate {
	return cluster.ClaimTemplate{Name: name, CPUs: 2, Selector: `device.attributes["dra.cpu"].numaNodeID == 1`}
}

func (e *env) waitClaimDevices() {
	e.t.Helper()
	e.eventually(func() error { return e.CheckCPUDevices(e.ctx, claimDevices) })
}

// createClaimant makes a template and its pod, and does not wait.
func (e *env) createClaimant(template cluster.ClaimTemplate) pod {
	e.t.Helper()
	e.ok(e.CreateClaimTemplate(e.ctx, e.namespace, template))
	return e.create(claimantOf(template))
}

// claimantOf is a pod with the template's name, whose container "app" has such a claim.
func claimantOf(template cluster.ClaimTemplate) object {
	app := container("app", strconv.Itoa(template.CPUs))
	app["resources"].(object)["claims"] = []object{{"name": "cores"}}
	manifest := podOf(template.Name, "", app)
	manifest["spec"].(object)["resourceClaims"] = []object{{"name": "cores", "resourceClaimTemplateName": template.Name}}
	return manifest
}

func (e *env) claimUID(p pod) string {
	e.t.Helper()
	require.Len(e.t, p.Status.ResourceClaimStatuses, 1)
	uid, err := e.ClaimUID(e.ctx, e.namespace, p.Status.ResourceClaimStatuses[0].ResourceClaimName)
	e.ok(err)
	return uid
}

// requireHolds requires that a pod has those CPUs, its memory on node 1, no quota and the node's only claim.
func (e *env) requireHolds(p pod, cpus cpuset.CPUSet) {
	e.t.Helper()
	e.requireOnlyClaimOf(p)
	e.ok(e.checkOn(cpus, p, "app"))
	require.Equal(e.t, "1", e.read(p.cgroupOf("app")+"/cpuset.mems.effective"), "its memory nodes")
	require.Equal(e.t, "max", e.quota(p.cgroupOf("app")), "the container's quota")
	e.eventually(func() error { return equal("the pod's quota", e.quota(p.cgroup()), "max") })
}

// requireOnlyClaimOf requires that the daemon and the runtime know of that pod's claim, and of no other.
func (e *env) requireOnlyClaimOf(p pod) {
	e.t.Helper()
	uid := e.claimUID(p)
	require.Equal(e.t, []claimStatus{{UID: uid}}, e.status().Claims)
	files := e.readAll("/run/cdi/*")
	require.Len(e.t, files, 1)
	require.Contains(e.t, files, "/run/cdi/dra.k8s.io-cpu_claim-"+uid+".json")
}

// forgeClaimOf makes a pod that sets the variable of another's claim itself.
func (e *env) forgeClaimOf(owner pod, cpus cpuset.CPUSet) {
	e.t.Helper()
	app := container("app", sharedCPU)
	app["env"] = []object{{"name": "DRA_CPUSET_" + e.claimUID(owner), "value": cpus.String()}}
	forger := e.create(podOf("forger", "", app))
	defer e.remove(forger)
	e.waitEvent(forger, "Failed", "names no claim that is prepared for its pod")
	require.Empty(e.t, e.refresh(forger).container("app").ContainerID)
	e.requireHolds(owner, cpus)
}

// crash kills a container, and returns its pod once the kubelet has started another in its place.
func (e *env) crash(p pod, container string) pod {
	e.t.Helper()
	former := p.container(container).ContainerID
	e.shell("echo 1 >" + p.cgroupOf(container) + "/cgroup.kill")
	return e.waitPod(p, func(p pod) error {
		isNew := p.container(container).ContainerID != former
		return errors.Join(equal(container+" is new", isNew, true), p.checkReady())
	})
}

// endContainers deletes a pod, and waits only for its processes: the pod stays until its claims are unprepared.
func (e *env) endContainers(p pod) {
	e.t.Helper()
	e.ok(e.Do(e.ctx, http.MethodDelete, p.path(), nil, nil))
	e.eventually(func() error {
		return equal("the number of containers", len(e.readAll(p.cgroup()+"/*.scope/cgroup.procs")), 0)
	})
}

// waitEvent waits for an event about a pod whose message has that text.
func (e *env) waitEvent(p pod, reason, text string) {
	e.t.Helper()
	e.eventually(func() error {
		var events struct {
			Items []struct{ Reason, Message string }
		}
		e.ok(e.Get(e.ctx, e.path("events")+"?fieldSelector=involvedObject.uid="+p.Metadata.UID, &events))
		for _, event := range events.Items {
			if event.Reason == reason && strings.Contains(event.Message, text) {
				e.t.Log(event.Message)
				return nil
			}
		}
		return fmt.Errorf("%s has no %s event with %q among %+v", p.Metadata.Name, reason, text, events.Items)
	})
}

var residentKiB = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)

func (e *env) residentMiB(pid string) float64 {
	e.t.Helper()
	match := residentKiB.FindStringSubmatch(e.read("/proc/" + pid + "/status"))
	require.NotNil(e.t, match)
	kiB, err := strconv.ParseFloat(match[1], 64)
	e.ok(err)
	return kiB / 1024
}
