package nri

import (
	"errors"
	"fmt"
	"slices"
)

func (l *life) runPod() error {
	if len(l.r.pods) >= mostPods {
		return l.removePod()
	}
	spec := PodSpec{
		QoS:         oneOf(l, "", "burstable"),
		Quota:       oneOf[int64](l, 0, 800_000),
		Annotations: map[string]string{},
	}
	slots := make([]*slot, 1+l.IntN(3))
	for i := range slots {
		d := l.newDemand(fmt.Sprint("c", i))
		slots[i] = &slot{demand: d}
		if d.annotation != "" {
			spec.Annotations["corral.nri.io/container."+d.name] = d.annotation
		}
	}
	pod, err := l.r.RunPod(spec)
	if err != nil {
		return err
	}
	for _, s := range slots {
		s.pod = pod
		l.slots = append(l.slots, s)
		if err := l.create(s); err != nil {
			return err
		}
	}
	return nil
}

func (l *life) create(s *slot) error {
	want := s.Want
	want.MayWait = want.Exclusive > 0 && (l.down || s.name == ruledName)
	if want.MayWait && l.r.Cgroups == NoCgroups {
		want.Limited = true // without a cgroup for its record, only a lifted quota tells of a late grant
	}
	l.note("create", s.pod.Name, s.name, s.annotation, want.MilliCPU)
	resources := want.cpu()
	resources.Memory = s.memory
	c, err := s.pod.Create(Spec{Name: s.name, Resources: resources, Env: s.env})
	if err != nil {
		if want.Aligned && l.HasRoom(want.Exclusive) {
			return fmt.Errorf("P6: there was room: %w", err)
		}
		return l.refusedCreation(err)
	}
	l.replace(s.current)
	s.current = c
	l.Wants[c] = want
	if want.Exclusive > 0 {
		l.tally["grants"]++
		l.waiveAlignment(s)
	}
	hasBothKinds := want.Exclusive > 0 && want.Pool != ""
	mayStartLater := !l.down && !want.MayWait && !hasBothKinds
	if mayStartLater && l.oneIn(8) {
		return l.checkAfter(l.r.Nudge())
	}
	return l.startNow(c)
}

// replace tells the observer that a container, if it still lives, has a successor.
func (l *life) replace(old *Container) {
	want, live := l.Wants[old]
	if !live {
		return
	}
	want.Replaced = true
	if old.Env["CORRAL_POOL"] == "" {
		want.Limited = false // it was made without corral, so nothing may be left that tells its limit
	}
	l.Wants[old] = want
}

// waiveAlignment ends P2 for the slots that a grant decides: a restart goes
// back to its CPUs, and a pod to those that are held for it.
func (l *life) waiveAlignment(granted *slot) {
	granted.Aligned = false
	if granted.pool != "held" {
		return
	}
	for _, s := range l.slots {
		if s.pod == granted.pod {
			s.Aligned = false
		}
	}
}

func (l *life) start() error {
	s := l.anySlot(func(c *Container) bool { return c.phase == created })
	if s == nil {
		return nil
	}
	l.note("start", s.current)
	return l.startNow(s.current)
}

func (l *life) startNow(c *Container) error {
	if err := c.Start(); err != nil {
		return err
	}
	// Only the start of a holder waits for other pods to move.
	if !l.Wants[c].surelyHolds() {
		if err := l.r.Nudge(); err != nil {
			return err
		}
	}
	if err := l.check(false); err != nil {
		return err
	}
	return l.checkFirstInstruction(c)
}

// checkFirstInstruction is P1 at the start of a container that has only CPUs of its own.
func (l *life) checkFirstInstruction(c *Container) error {
	own := l.Holds(c)
	if l.down || l.Wants[c].Pool != "" || own.IsEmpty() {
		return nil
	}
	if !own.Equals(List(c.First.CPUs)) || c.First.Quota >= 0 {
		return fmt.Errorf("P1: %s has %s, but its first instruction saw %+v", c, own, c.First)
	}
	return nil
}

func (l *life) stop() error {
	s := l.anySlot((*Container).Live)
	if s == nil {
		return nil
	}
	l.note("stop", s.current)
	return l.checkAfter(s.current.Stop())
}

// restart gives a container a successor, with the predecessor's stop before it or after.
func (l *life) restart() error {
	s := l.anySlot(func(*Container) bool { return true })
	if s == nil {
		return nil
	}
	old := s.current
	order := oneOf(l, "stop first", "stop first", "late event", "still running")
	l.note("restart", old, order)
	switch {
	case order == "stop first" || !old.Live():
		if err := l.checkAfter(old.Stop()); err != nil {
			return err
		}
	case order == "late event":
		old.Exit()
	}
	if err := l.create(s); err != nil {
		return err
	}
	return l.checkAfter(old.Remove())
}

func (l *life) repeatEvents() error {
	s := l.anySlot(func(c *Container) bool { return c.phase != created })
	if s == nil {
		return nil
	}
	l.note("repeat", s.current)
	if err := s.current.FinishCreating(); err != nil {
		return err
	}
	return l.checkAfter(s.current.Start())
}

func (l *life) resize() error {
	s := l.anySlot((*Container).Running)
	if s == nil || s.name == ruledName || s.fixedCount { // their request decides more, or less, than their size
		return nil
	}
	want := l.Wants[s.current]
	want.MilliCPU = l.milliCPU()
	if want.Exclusive > 0 {
		want.Exclusive = l.count()
		want.MilliCPU = 1000 * int64(want.Exclusive)
	}
	l.note("resize", s.current, want.MilliCPU)
	if s.pod.Quota > 0 {
		s.pod.SetQuota(s.pod.Quota + want.MilliCPU*100)
	}
	if err := s.current.Update(want.cpu()); err != nil {
		return l.refused(err, l.CheckUnchanged)
	}
	l.Wants[s.current] = want
	s.Exclusive = want.Exclusive
	s.MilliCPU = want.MilliCPU
	return l.check(false)
}

func (l *life) updateMemory() error {
	s := l.anySlot((*Container).Live)
	if s == nil {
		return nil
	}
	l.note("memory", s.current)
	limit := int64(256<<20) << l.IntN(10)
	return l.checkAfter(s.current.Update(Resources{Memory: limit}))
}

func (l *life) removePod() error {
	if len(l.slots) == 0 {
		return nil
	}
	pod := oneOf(l, l.slots...).pod
	l.note("remove", pod.Name)
	l.slots = slices.DeleteFunc(l.slots, func(s *slot) bool { return s.pod == pod })
	l.unannounced = l.unannounced || pod.inherited && !l.r.CRIO
	err := pod.Remove()
	return l.checkAfter(errors.Join(err, l.unprepareEnded()))
}
