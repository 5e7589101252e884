package plugin

import (
	"strconv"

	"github.com/containerd/nri/pkg/api"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/control"
	"github.com/corral-nri/corral/internal/target"
)

var schedulerPolicies = map[config.SchedulerPolicy]api.LinuxSchedulerPolicy{
	config.PolicyOther: api.LinuxSchedulerPolicy_SCHED_OTHER,
	config.PolicyBatch: api.LinuxSchedulerPolicy_SCHED_BATCH,
	config.PolicyIdle:  api.LinuxSchedulerPolicy_SCHED_IDLE,
	config.PolicyFIFO:  api.LinuxSchedulerPolicy_SCHED_FIFO,
	config.PolicyRR:    api.LinuxSchedulerPolicy_SCHED_RR,
}

func adjustmentOf(c *api.Container, created *control.Creation) *api.ContainerAdjustment {
	adjust := &api.ContainerAdjustment{}
	t := &created.Target
	if t.LeftAlone {
		return adjust
	}
	// Even an empty list would be a claim on the field, which conflicts with any other plugin's.
	if !created.Spec.CPUs.Empty() {
		adjust.SetLinuxCPUSetCPUs(created.Spec.CPUs.String())
	}
	if !created.Spec.Mems.Empty() {
		adjust.SetLinuxCPUSetMems(created.Spec.Mems.String())
	}
	// Every variable is overwritten, because a pod's author can forge them. NRI
	// passes no removal of a variable on to the runtime, so it is emptied instead.
	setEnv := func(name, value string) {
		if _, forged := env(c, name); forged || value != "" {
			adjust.AddEnv(name, value)
		}
	}
	setEnv(envPool, t.Pool)
	setEnv(envCPUs, t.Own.String())
	setEnv(envNodes, t.Nodes.String())
	if t.Unthrottled {
		adjust.SetLinuxCPUQuota(target.NoQuota)
	}
	if t.Tuning.RDTClass != "" {
		adjust.SetLinuxRDTClass(t.Tuning.RDTClass)
	}
	if scheduler := t.Tuning.Scheduler; scheduler.Policy != "" {
		adjust.SetLinuxScheduler(&api.LinuxScheduler{
			Policy:   schedulerPolicies[scheduler.Policy],
			Priority: int32(scheduler.Priority),
		})
	}
	if t.Quota > 0 {
		adjust.AddAnnotation(quotaAnnotation, strconv.FormatInt(t.Quota, 10))
	} else if _, forged := c.GetAnnotations()[quotaAnnotation]; forged {
		adjust.RemoveAnnotation(quotaAnnotation)
	}
	return adjust
}

func updateOf(u target.Update) *api.ContainerUpdate {
	update := &api.ContainerUpdate{ContainerId: u.ID}
	update.SetLinuxCPUSetCPUs(u.CPUs.String())
	update.SetLinuxCPUSetMems(u.Mems.String())
	if u.Quota != 0 {
		update.SetLinuxCPUQuota(u.Quota)
	}
	return update
}

// neighbourUpdates may fail: otherwise CRI-O fails the request that carries them.
func neighbourUpdates(updates []target.Update) (list []*api.ContainerUpdate) {
	for _, u := range updates {
		update := updateOf(u)
		update.SetIgnoreFailure()
		list = append(list, update)
	}
	return list
}
