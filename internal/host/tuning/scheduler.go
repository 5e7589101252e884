package tuning

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/config"
)

var policies = map[uint64]config.SchedulerPolicy{
	unix.SCHED_NORMAL: config.PolicyOther,
	unix.SCHED_FIFO:   config.PolicyFIFO,
	unix.SCHED_RR:     config.PolicyRR,
	unix.SCHED_BATCH:  config.PolicyBatch,
	unix.SCHED_IDLE:   config.PolicyIdle,
}

// CheckScheduler returns an error if a container's first process is seen to have another policy or priority.
// A process outside the container's cgroup, such as a hypervisor, says nothing.
func CheckScheduler(root, containerID string, pid int, want config.Scheduler) error {
	p, running := readProcess(root, pid)
	if !running || !strings.Contains(readProcessFile(root, pid, "cgroup"), containerID) {
		return nil
	}
	if policies[p.policy] == want.Policy && int(p.priority) == want.Priority {
		return nil
	}
	return fmt.Errorf("its first process has the policy %s at priority %d; "+
		"a policy is set only at creation, and needs runc 1.2 or crun 1.8.5",
		cmp.Or(string(policies[p.policy]), fmt.Sprint(p.policy)), p.priority)
}
