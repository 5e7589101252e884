package scenarios

import (
	"cmp"
	"errors"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
)

// The test does the placing here, and does it wrong.
func TestObserverSeesEachBrokenPromise(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		shared, holder, newcomer string
		quota, podQuota, request int64
		paid                     int64 // by the holder, if not 2 CPUs
		complaint                string
	}{
		"nothing":       {shared: "0,4-8,12-15", newcomer: "2-3,10-11"},
		"unpaid":        {paid: 900, complaint: "P12"},
		"idle for none": {shared: "0,3-8,11-15", complaint: "P12"},
		"overlap":       {shared: all, complaint: "P1"},
		"busy sibling":  {shared: "0,8,12", newcomer: "2-4,10", complaint: "P1"},
		"wrong size":    {shared: "0,8", holder: "1-2,9", complaint: "P1"},
		"two nodes":     {shared: "0,8", newcomer: "2,4,10,12", complaint: "P2"},
		"moved":         {shared: "0,8", holder: "2,10", complaint: "P3"},
		"starved":       {shared: "0,8", request: 3000, complaint: "P4"},
		"throttled":     {quota: 1000, complaint: "P5"},
		"pod throttled": {podQuota: 1000, complaint: "P5"},
	} {
		t.Run(name, func(t *testing.T) {
			n := bareNode(t, crio, small())
			unlimited := spec{Resources: nri.CPU(2000, 0)}
			shared := n.run(n.pod(""), pinned("0,2-8,10-15", unlimited))
			holder := n.run(n.pod(""), pinned("1,9", unlimited))
			o := nri.NewObserver(n.Runtime)
			o.Witnesses["shared"] = shared
			o.Wants[shared] = nri.Want{Pool: "shared", MilliCPU: test.request}
			o.Wants[holder] = nri.Want{Exclusive: 2}
			assert.OK(t, o.Check(false))
			o.Wants[holder] = nri.Want{Exclusive: 2, MustPay: true, MilliCPU: cmp.Or(test.paid, 2000)}
			shared.Cgroups()[0].Set(resources{CPUs: test.shared})
			holder.Cgroups()[0].Set(resources{CPUs: test.holder, Quota: test.quota})
			holder.Pod.SetQuota(test.podQuota)
			if test.newcomer != "" {
				newcomer := n.run(n.pod(""), pinned(test.newcomer, unlimited))
				o.Wants[newcomer] = nri.Want{Exclusive: 4, Aligned: test.complaint != "P1"}
			}
			err := errors.Join(o.Check(false), o.CheckPods())
			if test.complaint == "" {
				assert.OK(t, err)
			} else {
				assert.Mentions(t, err, test.complaint)
			}
		})
	}
}

func TestObserverSeesANodeBelowItsFloor(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		request          int64
		bound, complaint string
	}{
		"enough":   {request: 4000, bound: "6-7,14-15"},
		"starved":  {request: 4001, bound: "6-7,14-15", complaint: "left NUMA node 1"},
		"let roam": {request: 1000, bound: "0-3,6-11,14-15", complaint: "on one NUMA node"},
	} {
		t.Run(name, func(t *testing.T) {
			n := bareNode(t, crio, small())
			unlimited := spec{Resources: nri.CPU(2000, 0)}
			shared := n.run(n.pod(""), pinned(all, unlimited))
			bound := n.run(n.pod(""), pinned("4-7,12-15", unlimited))
			o := nri.NewObserver(n.Runtime)
			o.Witnesses["shared"] = shared
			o.Wants[bound] = nri.Want{Pool: "shared", MilliCPU: test.request, OneNode: true}
			assert.OK(t, o.Check(false))
			shared.Cgroups()[0].Set(resources{CPUs: "0-3,6-11,14-15"})
			bound.Cgroups()[0].Set(resources{CPUs: test.bound})
			o.Wants[n.run(n.pod(""), pinned("4-5,12-13", unlimited))] = nri.Want{Exclusive: 4}
			if err := o.Check(false); test.complaint == "" {
				assert.OK(t, err)
			} else {
				assert.Mentions(t, err, "P4", test.complaint)
			}
		})
	}
}
