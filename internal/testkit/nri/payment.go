package nri

import (
	"fmt"
)

// checkPaid is P12: a holder keeps at most one core from others for each CPU of its request, rounded up,
// and does not escape its CPU limit on shared CPUs.
func (o *Observer) checkPaid(v view) error {
	for c, own := range v.own {
		want := o.Wants[c]
		if !want.MustPay {
			continue
		}
		if want.Limited && want.Pool != "" {
			return fmt.Errorf("P12: %s runs in pool %q without the quota of its CPU limit", c, want.Pool)
		}
		kept := o.keptBy(c, own)
		var cores int64
		for _, core := range o.r.Machine.Cores {
			if !core.Intersection(kept).IsEmpty() {
				cores++
			}
		}
		if want.MilliCPU < 1000 || cores > (want.MilliCPU+999)/1000 {
			return fmt.Errorf("P12: %s keeps %s, on %d cores, for a request of %dm", c, kept, cores, want.MilliCPU)
		}
	}
	return nil
}

// checkLosses is the rest of P12: the shared pool has lost only CPUs that checkPaid counts against some holder.
func (o *Observer) checkLosses(v view) error {
	for c := range o.last.actual {
		if !c.Live() {
			return nil // it may have got CPUs just before its end, which hold: pod then keeps
		}
	}
	keptFor := o.keptCPUs(v)
	for _, cpu := range o.last.shared.Difference(v.shared).List() {
		if len(keptFor[cpu]) == 0 {
			return fmt.Errorf("P12: the shared pool has gone from %s to %s, but no holder needs CPU %d; they have %v",
				o.last.shared, v.shared, cpu, v.own)
		}
	}
	return nil
}
