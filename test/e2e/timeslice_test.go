package e2e

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/test/lab"
)

type scheduling struct {
	policy uint32
	slice  time.Duration
	nice   int32
}

// threadsHave checks all of a process's threads.
func threadsHave(want scheduling, pid int) error {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	if err != nil {
		return err
	}
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name()) // The folder has only numbers.
		attr, err := unix.SchedGetAttr(id, 0)
		if err != nil {
			return err
		}
		if got := (scheduling{attr.Policy, time.Duration(attr.Runtime), attr.Nice}); got != want {
			return fmt.Errorf("thread %d has %+v, want %+v", id, got, want)
		}
	}
	return nil
}

// reschedule does what a program that chooses its own policy would.
func (n *node) reschedule(pid int, to scheduling) {
	n.t.Helper()
	n.eventually(func() error {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // The check below reports it.
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name()) // The folder has only numbers.
			n.ok(unix.SchedSetAttr(id, &unix.SchedAttr{Policy: to.policy, Runtime: uint64(to.slice), Nice: to.nice}, 0))
		}
		return threadsHave(to, pid)
	})
}

func TestReclaimedThreadsHaveALongTimeSlice(t *testing.T) {
	own, err := unix.SchedGetAttr(0, 0)
	if err != nil || own.Runtime == 0 {
		t.Skip("a thread has a time slice of its own only from Linux 6.12")
	}
	usual := scheduling{unix.SCHED_NORMAL, time.Duration(own.Runtime), own.Nice}
	long := scheduling{unix.SCHED_BATCH, 100 * time.Millisecond, own.Nice}
	chosen := scheduling{unix.SCHED_BATCH, 5 * time.Millisecond, 19}
	n := emptyNode(t)
	n.writePools("pools: {batch: {type: reclaimed}}\n")
	n.startRuntime()
	pod := n.pod(lab.PodSpec{Name: "job", BestEffort: true, Annotations: map[string]string{"corral.nri.io/pod": "batch"}})
	started := func(c *lab.Container) (pid int) {
		n.first(c)
		return n.pid(c)
	}
	early := started(n.run(pod, "early", lab.Resources{}))
	choosy := started(n.run(pod, "choosy", lab.Resources{}))
	n.reschedule(choosy, chosen)

	n.startCorral("--config", n.Path(poolFile))
	late := started(n.run(pod, "late", lab.Resources{}))
	n.ok(threadsHave(long, late))
	n.eventually(func() error { return threadsHave(long, early) })
	n.ok(threadsHave(chosen, choosy))
	n.ok(threadsHave(usual, started(n.shared("web"))))

	n.release()
	n.ok(threadsHave(usual, early))
	n.ok(threadsHave(usual, late))
	n.ok(threadsHave(chosen, choosy))
}
