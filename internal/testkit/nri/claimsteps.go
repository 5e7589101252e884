package nri

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// drawClaimPool gives most lives a pool for claims. It stays through their reloads, so the scheduler's books hold.
func (l *life) drawClaimPool() {
	cores := l.spareCores()
	if len(cores) < 8 || l.oneIn(4) {
		return
	}
	l.ClaimPool = cpuset.New().Union(cores[:len(cores)/4]...)
	l.groupBy = oneOf(l, "numa", "numa", "socket")
}

// readSlices gives the scheduler what the agent would publish.
func (l *life) readSlices() error {
	report, err := l.corral.Status()
	if err != nil {
		return err
	}
	for i := range report.Pools {
		l.groups = append(l.groups, report.Pools[i].Groups...)
	}
	return nil
}

// room is what the scheduler's books have left of a group.
func (l *life) room(group *status.Group) int {
	room := group.CPUs.Len()
	for _, claim := range l.Claims {
		if result := claim.Results[0]; result.Device == group.Device {
			room -= result.CPUs
		}
	}
	return room
}

// runClaimant runs a pod with a claim. All that the books allow must be prepared, and nothing else.
func (l *life) runClaimant() error {
	if len(l.groups) == 0 || len(l.r.pods) >= mostPods {
		return l.runPod()
	}
	group := &l.groups[l.IntN(len(l.groups))]
	cores := 1 + l.IntN(max(1, group.CPUs.Len()/group.ThreadsPerCore/oneOf(l, 1, 2, 4)))
	count := cores * group.ThreadsPerCore
	pod, err := l.r.RunPod(PodSpec{Quota: oneOf[int64](l, 0, 800_000)})
	if err != nil {
		return err
	}
	fits := count <= l.room(group)
	l.note("prepare", pod.Name, group.Device, count, "fits:", fits)
	claim, err := l.corral.Prepare(pod.NewClaim(workload.ClaimResult{Device: group.Device, CPUs: count}))
	switch {
	case err != nil && fits:
		return fmt.Errorf("the scheduler's books had room: %w", err)
	case err != nil:
		return l.checkAfter(pod.Remove())
	case !fits || claim.CPUs.Size() != count || !claim.CPUs.IsSubsetOf(List(group.CPUs.String())):
		return fmt.Errorf("the claim got %s of %s, where the books had room for %d", claim.CPUs, group.CPUs, l.room(group))
	}
	l.tally["claims"]++
	l.Claims = append(l.Claims, claim)
	return l.useClaim(pod, claim)
}

// useClaim gives a claim's pod one or two containers, which a restart of corral may come before.
func (l *life) useClaim(pod *Pod, claim *Claim) error {
	if l.oneIn(8) {
		l.note("corral restart", "before the claim's first container")
		if err := errors.Join(l.corral.Restart(), l.check(true)); err != nil {
			return err
		}
	}
	count := claim.CPUs.Size()
	for i := range 1 + l.IntN(2) {
		want := Want{Exclusive: count, MilliCPU: 1000 * int64(count), Limited: !l.oneIn(3), Claim: claim}
		s := &slot{pod: pod, demand: demand{Want: want, name: fmt.Sprint("c", i), fixedCount: true, env: claim.Env}}
		l.slots = append(l.slots, s)
		if err := l.create(s); err != nil {
			return err
		}
	}
	return nil
}

// forge runs a pod that sets the variable of another's claim. It may be refused, or else is shared.
func (l *life) forge() error {
	if len(l.Claims) == 0 || len(l.r.pods) >= mostPods {
		return nil
	}
	pod, err := l.r.RunPod(PodSpec{})
	if err != nil {
		return err
	}
	claim := oneOf(l, l.Claims...)
	l.note("forge", pod.Name, claim.Name)
	want := Want{Pool: "shared", MilliCPU: l.milliCPU(), Limited: true}
	s := &slot{pod: pod, demand: demand{Want: want, name: "c0", fixedCount: true, env: claim.Env}}
	l.slots = append(l.slots, s)
	if err := l.check(false); err != nil {
		return err
	}
	return l.create(s)
}

// prepareAgain is what a restarted kubelet does.
func (l *life) prepareAgain() error {
	if len(l.Claims) == 0 {
		return nil
	}
	claim := oneOf(l, l.Claims...)
	l.note("prepare again", claim.Name)
	_, err := l.corral.Prepare(claim.Claim)
	return l.checkAfter(err)
}

// unprepareEnded unprepares the claims whose pods have gone. The kubelet keeps trying while corral is down.
func (l *life) unprepareEnded() error {
	if l.down {
		return nil
	}
	var kept []*Claim
	for _, claim := range l.Claims {
		if slices.ContainsFunc(l.r.pods, func(p *Pod) bool { return p.UID == claim.PodUIDs[0] }) {
			kept = append(kept, claim)
			continue
		}
		l.note("unprepare", claim.Name)
		if err := l.corral.Unprepare(claim.UID); err != nil {
			return err
		}
	}
	l.Claims = kept
	return nil
}
