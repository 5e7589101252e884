package scenarios

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/daemon"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
	"github.com/corral-nri/corral/internal/workload"
)

// claimPool has one core of node 0, and three of node 1.
const (
	claimPool     = `claims: {type: exclusive, cpus: "3,5-7,11,13-15", dra: true}`
	claimPoolFile = "pools: {" + claimPool + "}"
	onNode1       = "cpudevnuma001"
	claimsOnNode1 = "5-7,13-15"
)

func newClaim(p *nri.Pod, cpus int) workload.Claim {
	return p.NewClaim(workload.ClaimResult{Device: onNode1, CPUs: cpus})
}

// claimant returns a pod with a prepared claim on node 1, and no container yet.
func (n *node) claimant(cpus int) (*nri.Pod, *nri.Claim) {
	n.t.Helper()
	p := n.pod("")
	claim, err := n.corral.Prepare(newClaim(p, cpus))
	assert.OK(n.t, err)
	return p, claim
}

func using(claim *nri.Claim) spec {
	s := whole(int64(claim.CPUs.Size()))
	s.Memory = 1 << 30
	s.Env = claim.Env
	return s
}

// hasClaims checks that the status and the runtime know these claims, and no others.
func (n *node) hasClaims(claims ...*nri.Claim) {
	n.t.Helper()
	want := map[string]string{}
	wantDevices := map[string]map[string]string{}
	for _, claim := range claims {
		want[claim.UID] = claim.CPUs.String()
		wantDevices[claim.Device] = claim.Env
	}
	listed := map[string]string{}
	for _, claim := range n.status().Claims {
		listed[claim.UID] = claim.CPUs.String()
	}
	assert.Equal(n.t, "the claims in the status", listed, want)
	devices, err := n.CDIDevices()
	assert.OK(n.t, err)
	assert.Equal(n.t, "the CDI devices", devices, wantDevices)
}

func (n *node) groups() (groups []status.Group) {
	for _, pool := range n.status().Pools {
		groups = append(groups, pool.Groups...)
	}
	return groups
}

func (n *node) cdiFile(uid string) string {
	return filepath.Join(n.CDIDir(), "dra.k8s.io-cpu_claim-"+uid+".json")
}

func TestClaimsContainersStartOnItsCPUs(t *testing.T) {
	onEach(t, nri.Flavors(), func(t *testing.T, n *node) {
		neighbour := n.shared()
		n.reload(claimPool)
		p, claim := n.claimant(4)
		within(t, "its CPUs", claim.CPUs, list(claimsOnNode1))
		for _, name := range []string{"app", "helper"} {
			c := n.run(p, named(name, using(claim)))
			assert.Equal(t, "its first CPUs", c.First.CPUs, claim.CPUs.String())
			assert.Equal(t, "its memory", c.First.Mems, "1")
			assert.Equal(t, "its variable", c.Env["CORRAL_CPUS"], claim.CPUs.String())
			n.holds(c, 4, neighbour)
			assert.Equal(t, "its claims", n.statusOf(c).Claims, []string{claim.Name})
			assert.Equal(t, "why it could not restart", n.statusOf(c).RestartRefusal, nil)
		}
		assert.Equal(t, "the claim's containers", len(n.status().Claims[0].Containers), 2)
	})
}

func TestStatusHasTheGroupsToPublish(t *testing.T) {
	n := newNode(t, plain)
	assert.Equal(t, "groups without a pool for claims", len(n.groups()), 0)
	assert.Equal(t, "claims", len(n.status().Claims), 0)
	n.reload(claimPool)
	_, claim := n.claimant(2)
	groups := n.groups()
	assert.Equal(t, "groups", len(groups), 2)
	second := groups[1]
	assert.Equal(t, "its device", second.Device, onNode1)
	assert.Equal(t, "its node, socket and step", []int{*second.NUMANode, second.Socket, second.ThreadsPerCore},
		[]int{1, 1, 2})
	assert.Equal(t, "its CPUs", second.CPUs.String(), claimsOnNode1)
	assert.Equal(t, "the free ones", second.Free.String(), list(claimsOnNode1).Difference(claim.CPUs).String())
}

func TestClaimKeepsItsCPUsThroughRestarts(t *testing.T) {
	onEach(t, nri.Flavors(), func(t *testing.T, n *node) {
		n.reload(claimPool)
		_, first := n.claimant(2)
		p, claim := n.claimant(2)
		assert.OK(t, n.corral.Unprepare(first.UID)) // a fresh choice would now be elsewhere
		n.restart()
		n.hasClaims(claim)

		c := n.run(p, using(claim))
		n.restart()
		assert.OK(t, n.Restart())
		n.runsOn(c, claim.CPUs.String())
		assert.OK(t, c.Stop())
		_, other := n.claimant(4)
		var meanwhile *container
		n.restart(func() { meanwhile = n.run(p, using(claim)) })
		n.movesTo(meanwhile, claim.CPUs.String())

		_, err := n.corral.Prepare(claim.Claim)
		assert.OK(t, err)
		n.hasClaims(claim, other)
	})
}

func TestClaimKeepsItsOptionsThroughARestart(t *testing.T) {
	n := newNode(t, plain, claimPoolFile)
	p := n.pod("")
	asks := newClaim(p, 2)
	var err error
	asks.Options, err = config.ParseClaimOptions([]byte(`{"memory": "any"}`))
	assert.OK(t, err)
	claim, err := n.corral.Prepare(asks)
	assert.OK(t, err)
	n.restart()
	assert.Equal(t, "where its memory is bound", n.run(p, using(claim)).First.Mems, "")
}

func TestClaimOutlastsItsPool(t *testing.T) {
	n := newNode(t, plain, claimPoolFile)
	neighbour := n.shared()
	p, claim := n.claimant(2)
	n.reload("")
	n.restart()
	c := n.run(p, using(claim))
	n.runsOn(c, claim.CPUs.String())
	n.holds(c, 2, neighbour)
	assert.OK(t, p.Remove())
	assert.OK(t, n.corral.Unprepare(claim.UID))
	n.movesTo(neighbour, all)
}

func TestHandoverKeepsAClaimWithoutAContainer(t *testing.T) {
	n := chartNode(t, plain)
	n.reload(claimPool)
	p, claim := n.claimant(2)
	successor := n.startPod("new")
	n.actsAs("new")
	n.hasClaims(claim)
	_, later := n.claimant(4)
	n.runsOn(n.run(p, using(claim)), claim.CPUs.String())

	assert.OK(t, successor.Stop())
	n.awaitMode(status.Active)
	n.hasClaims(claim, later)
}

func TestClaimThatEndsWhileCorralIsDownLeaksNothing(t *testing.T) {
	n := newNode(t, plain, claimPoolFile)
	p, claim := n.claimant(6)
	n.run(p, using(claim))
	n.restart(func() { assert.OK(t, p.Remove()) })
	for range 2 {
		assert.OK(t, n.corral.Unprepare(claim.UID))
		n.hasClaims()
	}
	n.restart()
	_, next := n.claimant(6)
	n.hasClaims(next)
}

func TestForgedVariableGetsNothing(t *testing.T) {
	n := newNode(t, plain, claimPoolFile)
	neighbour := n.shared()
	owner, claim := n.claimant(2)
	unprepared := whole(2)
	unprepared.Env = map[string]string{"DRA_CPUSET_0000": "6,14"}
	for _, forged := range []spec{using(claim), unprepared} {
		_, err := n.pod("").Run(forged)
		assert.Mentions(t, err, "corral refused")

		var unseen *container
		n.restart(func() { unseen = n.run(n.pod(""), pinned(claim.CPUs.String(), forged)) })
		n.movesTo(unseen, neighbour.Actual().CPUs)
		assert.Equal(t, "its quota", unseen.Actual().Quota, 200_000)
	}
	n.hasClaims(claim)

	widened := using(claim)
	widened.Env = map[string]string{"DRA_CPUSET_" + claim.UID: all}
	n.runsOn(n.run(owner, widened), claim.CPUs.String())
}

func TestBadClaimChangesNothing(t *testing.T) {
	n := newNode(t, plain, claimPoolFile)
	p, held := n.claimant(2)
	n.run(p, using(held))
	unchanged := n.watchCgroupFiles()
	for words, spoil := range map[string]func(*workload.Claim){
		"UID":           func(c *workload.Claim) { c.UID = "../escape" },
		"reserved for":  func(c *workload.Claim) { c.PodUIDs = nil },
		"whole number":  func(c *workload.Claim) { c.Results[0].CPUs = 0 },
		"cpudevnuma007": func(c *workload.Claim) { c.Results[0].Device = "cpudevnuma007" },
		"6":             func(c *workload.Claim) { c.Results[0].CPUs = 6 },
	} {
		claim := newClaim(p, 2)
		spoil(&claim)
		_, err := n.corral.Prepare(claim)
		assert.Mentions(t, err, words)
		n.hasClaims(held)
	}
	assert.Mentions(t, n.corral.Unprepare("../escape"), "not the UID")
	unchanged()
}

func TestClaimWhoseFileCannotBeWrittenKeepsNoCPUs(t *testing.T) {
	n := newNode(t, plain, claimPoolFile)
	claim := newClaim(n.pod(""), 6)
	assert.OK(t, os.MkdirAll(n.cdiFile(claim.UID), 0o755))
	_, err := n.corral.Prepare(claim)
	assert.Mentions(t, err, "--cdi-dir")
	assert.OK(t, os.Remove(n.cdiFile(claim.UID)))
	n.hasClaims()
	n.claimant(6)
}

func TestDamagedClaimFileIsReportedUntilItIsUnprepared(t *testing.T) {
	n := newNode(t, plain, claimPoolFile)
	_, damaged := n.claimant(2)
	_, sound := n.claimant(2)
	n.restart(func() {
		assert.OK(t, os.WriteFile(n.cdiFile(damaged.UID), []byte("{"), 0o644))
		assert.OK(t, os.WriteFile(n.cdiFile("foreign"), []byte(`{"kind": "dra.k8s.io/cpu"}`), 0o644))
	})
	warnings := n.status().Warnings
	assert.Equal(t, "warnings", len(warnings), 1)
	contains(t, "the warning", warnings[0], n.cdiFile(damaged.UID), "delete its pods")
	assert.OK(t, n.corral.Unprepare(damaged.UID))
	assert.OK(t, n.corral.Unprepare("foreign"))
	assert.Equal(t, "warnings afterwards", len(n.status().Warnings), 0)
	n.hasClaims(sound)
}

func TestCorralThatStandsBackOnlyUnprepares(t *testing.T) {
	n := newNode(t, plain, claimPoolFile)
	p, claim := n.claimant(2)
	n.restart(func() { n.setCPUManagerPolicy("static") })
	_, err := n.corral.Prepare(newClaim(p, 2))
	assert.Mentions(t, err, "stands back")
	assert.OK(t, n.corral.Unprepare(claim.UID))
	n.hasClaims()
}

func TestDryRunShowsClaimsAndChangesNone(t *testing.T) {
	n := newNode(t, plain, claimPoolFile)
	p, claim := n.claimant(2)
	n.restart(func() { n.corral.DryRun = true })
	_, err := n.corral.Prepare(newClaim(p, 2))
	assert.Mentions(t, err, "dry-run")
	assert.Mentions(t, n.corral.Unprepare(claim.UID), "dry-run")
	n.hasClaims(claim)
}

func TestNoClaimIsPreparedBeforeSynchronization(t *testing.T) {
	n := newNode(t, plain, claimPoolFile)
	p, claim := n.claimant(2)
	assert.OK(t, n.corral.Stop())
	n.corral.NRISocket += ".absent"
	n.corral.Launch()
	assert.OK(t, n.corral.AwaitStatus(func(r *status.Report) bool { return r.Mode == status.Active }))
	_, err := n.corral.Prepare(newClaim(p, 2))
	assert.Mentions(t, err, "has yet to learn")
	assert.OK(t, n.corral.Unprepare(claim.UID))
	n.hasClaims()
}

func TestReleaseUnpinsAClaimAndLeavesItsDevice(t *testing.T) {
	n := newNode(t, plain, claimPoolFile)
	p, claim := n.claimant(2)
	c := n.run(p, using(claim))
	_, err := daemon.Release(t.Context(), n.corral.Options)
	assert.OK(t, err)
	n.runsAnywhere(c)
	_, err = n.corral.Prepare(newClaim(p, 2))
	assert.Mentions(t, err, "released")
	n.hasClaims(claim)

	n.restart()
	n.movesTo(c, claim.CPUs.String())
}

func TestClaimPassesToAnotherPodForGood(t *testing.T) {
	n := newNode(t, plain, claimPoolFile)
	first, claim := n.claimant(2)
	assert.OK(t, n.run(first, using(claim)).Stop())
	second := n.pod("")
	claim.PodUIDs = []string{second.UID}
	_, err := n.corral.Prepare(claim.Claim)
	assert.OK(t, err)
	n.restart()
	_, err = first.Run(using(claim))
	assert.Mentions(t, err, "corral refused")
	n.runsOn(n.run(second, using(claim)), claim.CPUs.String())
}

func TestPoolWithACountIsDealtAroundAClaimWithoutAContainer(t *testing.T) {
	n := newNode(t, plain, `pools: {claims: {type: exclusive, cpus: "5,13", dra: true}}`)
	_, claim := n.claimant(2)
	n.reload("claims: {type: exclusive, count: 2, dra: true}")
	poolsCPUs := func() string { return n.groups()[0].CPUs.String() }
	assert.Equal(t, "the pool's CPUs", poolsCPUs(), "5,13")
	n.restart()
	becomes(t, "the pool's CPUs without the state folder", poolsCPUs, "5,13")
	n.hasClaims(claim)
}

func TestClaimOutlastsAPanicUnderTheLock(t *testing.T) {
	n := bareNode(t, plain, small())
	var armed atomic.Bool
	trap := tap(func(*request.Draft) {
		wasArmed := armed.Swap(false)
		if wasArmed {
			panic("trapped")
		}
	})
	controller := n.newController(claimPoolFile, trap.source())
	n.serve(controller)
	p := n.pod("")
	prepared, _, err := controller.Prepare(new(newClaim(p, 2)))
	assert.OK(t, err)
	armed.Store(true)
	assert.OK(t, n.AwaitSync(func() error {
		_, err := p.Create(milli(100))
		assert.Mentions(t, err, "corral")
		return nil
	}))
	claims := controller.Report().Claims
	assert.Equal(t, "claims", len(claims), 1)
	assert.Equal(t, "its CPUs", claims[0].CPUs.String(), prepared.CPUs.String())
}
