package agent

import (
	"context"
	"errors"
	"strconv"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/units"
	"github.com/corral-nri/corral/internal/request/cpupooler"
)

// annotateNode tells the webhook how many threads the node's cores have.
func (a *agent) annotateNode(ctx context.Context) error {
	node := a.node()
	report := a.report.Load()
	if node == nil || report == nil {
		return nil
	}
	threads := 1
	for _, core := range report.Machine.Cores {
		threads = max(threads, core.Size())
	}
	value := strconv.Itoa(threads)
	// The annotation stays with the label, so that the janitor of a later install knows the label as an agent's.
	if hasLeftNode(report) && !a.leavesLabel(report) {
		value = ""
	}
	return client.Annotate(ctx, a.api.Nodes(), node, units.ThreadsAnnotation, value)
}

// markConfigured serves the workloads that wait for CPU-Pooler's mark. One
// container is proof enough, since each is placed before it starts.
func (a *agent) markConfigured(ctx context.Context) error {
	report := a.placing()
	if report == nil {
		return nil
	}
	marked := map[string]bool{}
	var failures []error
	for _, c := range report.Containers {
		pod := a.pod(c.Namespace, c.Pod, c.PodUID)
		if pod == nil || marked[c.PodUID] {
			continue
		}
		marked[c.PodUID] = true
		err := client.Annotate(ctx, a.api.Pods(c.Namespace), pod, cpupooler.ConfiguredAnnotation, "true")
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
