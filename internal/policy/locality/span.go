package locality

import "github.com/corral-nri/corral/internal/base/bitset"

// A Span is one pod's place, and what was seen of its demand. It is a value. The zero value is all that is allowed.
type Span struct {
	domains bitset.Set // whole, so that CPUs which return to the pool return to the pod
}

// Wide reports whether the pod is not confined, and so follows its pool.
func (s Span) Wide() bool { return s.domains.Empty() }

// CPUs returns the pod's set. It reads the pod as it is now, so a pool that has shrunk or a resize that has happened
// since the span was made adds domains at once, and needs no step.
func (s Span) CPUs(pod *Pod) bitset.Set { return s.domains.And(pod.Allowed).PreferWithin(pod.Allowed).Or(pod.Allowed) }

// Start returns the span of a pod in which a container is about to start. spans has those of all pods, and may have
// an earlier one of this pod, which is then only widened.
func Start(spans map[string]Span, pod *Pod) Span { return spans[pod.UID] }

// Adopt returns the span of a pod that was found running on some CPUs.
func Adopt(pod *Pod, found bitset.Set) Span { return Span{domains: pod.Grid.whole(found)} }
