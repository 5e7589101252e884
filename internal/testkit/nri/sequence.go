package nri

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/status"
)

// Sequence is a random life of a node, with the promises checked after every step.
type Sequence struct {
	Seed  uint64
	Steps int
	// Calm is the number of steps between reloads and restarts, on average. They are the slow ones.
	Calm int
}

// Tally counts a sequence's steps by kind, and its "grants", "claims" and "refusals".
type Tally map[string]int

const (
	mostPods     = 12
	stepsInError = 30 // how much of the trail an error shows
)

// A life is a sequence under way.
type life struct {
	*rand.Rand
	*Observer
	corral *Corral
	tally  Tally
	trail  []string // the last steps, as text

	slots   []*slot
	reloads int      // pool files made so far
	pools   poolFile // the one in force
	down    bool     // corral is stopped, so no promise holds
	// unannounced means that a pod has ended without an event, and corral may still keep its CPUs.
	unannounced bool

	groupBy string         // of the pool for claims
	groups  []status.Group // as the scheduler knows them
}

// A slot is a container's name in a pod, through all its restarts.
type slot struct {
	demand
	pod     *Pod
	current *Container // its latest container; nil if each was refused
}

// Run starts corral on an empty runtime, lives the sequence, and stops corral.
func (s Sequence) Run(r *Runtime, launch Launcher) (Tally, error) {
	l := &life{
		Rand:     rand.New(rand.NewPCG(s.Seed, 0)),
		Observer: NewObserver(r),
		corral:   r.NewCorral(launch),
		tally:    Tally{},
	}
	err := l.begin()
	taken := 0
	for err == nil && taken < s.Steps {
		step := l.nextStep(s.Calm)
		err = step()
		taken++
	}
	err = errors.Join(err, l.corral.Stop())
	if err != nil {
		return l.tally, fmt.Errorf("seed %d on %s, step %d: %w\nthe pool file:\n%s\nthe last steps:\n%s",
			s.Seed, r.Flavor, taken, err, l.pools.text, strings.Join(l.trail, "\n"))
	}
	return l.tally, nil
}

// nextStep draws a step. One that is listed twice is twice as likely.
func (l *life) nextStep(calm int) func() error {
	if l.oneIn(max(calm, 1)) {
		return oneOf(l,
			l.reload, l.reload,
			l.restartCorral, l.restartCorral, l.restartCorral,
			l.restartRuntime,
		)
	}
	return oneOf(l,
		l.runPod, l.runPod, l.runPod,
		l.removePod,
		l.stop,
		l.restart, l.restart,
		l.resize, l.resize, l.resize,
		l.updateMemory,
		l.start,
		l.repeatEvents,
		l.runClaimant, l.runClaimant,
		oneOf(l, l.forge, l.prepareAgain),
	)
}

// oneIn is true once in n draws.
func (l *life) oneIn(n int) bool { return l.IntN(n) == 0 }

func oneOf[T any](l *life, choices ...T) T { return choices[l.IntN(len(choices))] }

// note counts a step, and adds it to the trail.
func (l *life) note(kind string, details ...any) {
	l.tally[kind]++
	text := kind + " " + fmt.Sprintln(details...)
	dropped := max(0, len(l.trail)-stepsInError)
	l.trail = append(l.trail[dropped:], strings.TrimSpace(text))
}

func (l *life) begin() error {
	l.drawClaimPool()
	l.pools = l.newPoolFile()
	l.corral.Configure(l.pools.text)
	if err := l.corral.Start(); err != nil {
		return err
	}
	if err := l.readSlices(); err != nil {
		return err
	}
	for _, pool := range []string{"shared", "web"} {
		p, err := l.r.RunPod(PodSpec{
			Name:        "witness-" + pool,
			QoS:         "burstable",
			Annotations: map[string]string{"corral.nri.io/pod": pool},
		})
		if err != nil {
			return err
		}
		c, err := p.Run(Spec{Resources: CPU(10, 0)})
		if err != nil {
			return err
		}
		l.Witnesses[pool] = c
		l.Wants[c] = Want{Pool: pool, MilliCPU: 10}
	}
	return l.check(true)
}

// settled checks at once, since a hook's writes come before its reply. Only systemd writes behind it.
func (l *life) settled(check func() error) error {
	if !l.r.Systemd {
		return check()
	}
	return Eventually(func() error {
		if err := l.r.Units.InStep(); err != nil {
			return err
		}
		return check()
	})
}

func (l *life) check(poolsMoved bool) error {
	if l.down {
		return nil
	}
	if poolsMoved || l.r.Cgroups == NoCgroups { // some changes have no reply of their own
		if err := l.r.Nudge(); err != nil {
			return err
		}
	}
	if err := l.settled(func() error { return l.Check(poolsMoved) }); err != nil {
		return err
	}
	return Eventually(l.CheckPods)
}

// checkAfter checks the promises after an event. It does so after a failed one too, to show what that broke.
func (l *life) checkAfter(event error) error { return errors.Join(event, l.check(false)) }

// refusedCreation is refused, but corral first frees the CPUs of the pods that have ended unannounced.
func (l *life) refusedCreation(err error) error {
	if !l.unannounced {
		return l.refused(err, l.CheckUnchanged)
	}
	l.unannounced = false
	return l.refused(err, func() error { return l.check(false) })
}

// refused accepts an error if it is a refusal, and passes a check.
func (l *life) refused(err error, check func() error) error {
	l.note("refusals", err)
	if !strings.Contains(err.Error(), "corral refused") {
		return err
	}
	return l.settled(check)
}

// anySlot returns a slot whose container is as wanted, or nil.
func (l *life) anySlot(wanted func(*Container) bool) *slot {
	var slots []*slot
	for _, s := range l.slots {
		if s.current != nil && wanted(s.current) {
			slots = append(slots, s)
		}
	}
	if len(slots) == 0 {
		return nil
	}
	return oneOf(l, slots...)
}

func (l *life) reload() error {
	l.pools = l.newPoolFile()
	l.note("reload", strings.Join(strings.Fields(l.pools.text), " "))
	l.corral.Configure(l.pools.text)
	err := l.corral.AwaitStatus(func(r *status.Report) bool {
		return slices.ContainsFunc(r.Pools, func(p status.Pool) bool { return p.Name == l.pools.marker })
	})
	return errors.Join(err, l.check(true))
}

func (l *life) restartCorral() error {
	var steps []func() error
	for range l.IntN(3) {
		steps = append(steps, oneOf(l, l.runPod, l.removePod, l.stop))
	}
	l.note("corral restart", len(steps), "steps while it is down; holders:", l.last.own)
	l.down = true
	err := l.corral.Restart(steps...)
	l.down = false
	return errors.Join(err, l.unprepareEnded(), l.check(true))
}

func (l *life) restartRuntime() error {
	l.note("runtime restart")
	err := l.r.Restart()
	return errors.Join(err, l.check(true))
}
