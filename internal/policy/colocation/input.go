package colocation

import (
	"iter"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/topology"
)

// Input is what runs now.
type Input struct {
	Settings config.Colocation
	Machine  *topology.Machine
	Lendable bitset.Set      // the CPUs of reclaimed pools, unsuppressed
	Facts    *workload.Facts // nil until the agent has spoken
	Pods     []Pod
}

// Pod is a pod with running containers.
type Pod struct {
	UID, Namespace, Name, Cgroup string
	Containers                   []Container
	// Batch means that all its containers are, and Evictable that it asked for that too.
	Batch, Evictable bool
	Exclusive        bool             // some container has CPUs of its own
	Request          workload.Amounts // of batch resources, if its spec has them
	// Tolerance and RSSThreshold are its own limits for eviction; 0 means none.
	Tolerance, RSSThreshold float64
}

// Container is a running container.
type Container struct {
	ID, Cgroup string
	Class      config.Class
	Batch      bool
	workload.Range
	Exclusive bool
	Burst     *config.Burst // nil if its quota never rises
}

// Containers yields those of all pods.
func (in *Input) Containers() iter.Seq[*Container] {
	return func(yield func(*Container) bool) {
		for i := range in.Pods {
			containers := in.Pods[i].Containers
			for j := range containers {
				if !yield(&containers[j]) {
					return
				}
			}
		}
	}
}

// capacity is that of the lendable CPUs, in thousandths of a CPU.
func (in *Input) capacity() int64 { return 1000 * int64(in.Lendable.Len()) }
