package fleet

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/simulate/plan"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/topology"
)

// Node is a daemon, and a kubelet that starts its pods' containers in any order that a real one could.
type Node struct {
	Name     string
	Pods     map[string]*corev1.Pod // by UID
	Refusals []error

	poolFile config.File
	divided  bool // its shared pool is smaller than the machine
	kubelet  *plan.Kubelet
	starting []*start
}

type start struct {
	*plan.Startup
	object *corev1.Pod
	spec   workload.Pod
}

// NewNode returns an empty node. The pool file must be valid.
func NewNode(name string, m *topology.Machine, poolFile string) *Node {
	cfg, _ := config.Parse([]byte(poolFile))
	layout, _ := allocator.NewLayout(m, cfg)
	n := &Node{
		Name:     name,
		Pods:     map[string]*corev1.Pod{},
		poolFile: cfg.File,
		kubelet:  plan.NewKubelet(all.Sources, plan.Machine{Layout: layout}),
	}
	n.divided = !sharedPool(n.Report()).CPUs.Equal(layout.Online())
	return n
}

// Admit queues a pod, unless it is known.
func (n *Node) Admit(object *corev1.Pod) {
	if uid := string(object.UID); n.Pods[uid] == nil {
		n.Pods[uid] = object
		n.starting = append(n.starting, n.newStart(object))
	}
}

func (n *Node) newStart(object *corev1.Pod) *start {
	s := &start{object: object, spec: podspec.Read(object, "")}
	s.Startup = n.kubelet.Admit(&s.spec)
	return s
}

// Starting reports whether any container has yet to start.
func (n *Node) Starting() bool { return len(n.starting) > 0 }

// Step starts or ends one container of any pod. If that pod is now running, it returns it with its status.
func (n *Node) Step(random *rand.Rand) *corev1.Pod {
	at := random.IntN(len(n.starting))
	s := n.starting[at]
	refusal := s.Step()
	if refusal == nil && !s.Done() {
		return nil
	}
	n.starting = slices.Delete(n.starting, at, at+1)
	if refusal != nil {
		n.Refusals = append(n.Refusals, errorOf(refusal))
		return nil
	}
	return s.running()
}

func errorOf(refusal *status.Refusal) error {
	return fmt.Errorf("%s was refused: %s", refusal.FullName(), refusal.Message)
}

// running returns the pod with the status that it has once all its containers have started.
func (s *start) running() *corev1.Pod {
	pod := s.object.DeepCopy()
	pod.Status.Phase = corev1.PodRunning
	for i := range s.spec.Containers {
		c := &s.spec.Containers[i]
		own := corev1.ContainerStatus{Name: c.Name, Image: "none"}
		if c.Role == workload.Init {
			own.State.Terminated = &corev1.ContainerStateTerminated{}
		} else {
			own.State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.Now()}
		}
		if c.Role == workload.Main {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, own)
		} else {
			pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, own)
		}
	}
	return pod
}

// Remove ends a pod.
func (n *Node) Remove(uid string) {
	n.starting = slices.DeleteFunc(n.starting, func(s *start) bool { return s.spec.UID == uid })
	delete(n.Pods, uid)
	n.kubelet.Remove(uid)
}

// WouldTake starts a whole pod, and ends it again. Where the shared pool is smaller
// than the machine, overfilling it counts as a refusal.
func (n *Node) WouldTake(object *corev1.Pod) error {
	excess := n.excess()
	defer n.Remove(string(object.UID))
	s := n.newStart(object)
	for !s.Done() {
		if refusal := s.Step(); refusal != nil {
			return errorOf(refusal)
		}
	}
	if n.excess() > excess {
		return fmt.Errorf("%s overfills the shared pool", object.Name)
	}
	return nil
}

func (n *Node) excess() int64 {
	if !n.divided {
		return 0
	}
	return sharedPool(n.Report()).ExcessMilliCPU
}

func sharedPool(report *status.Report) status.Pool {
	at := slices.IndexFunc(report.Pools, func(p status.Pool) bool { return p.Name == config.SharedPool })
	return report.Pools[at]
}

// Report is the daemon's.
func (n *Node) Report() *status.Report {
	report := n.kubelet.Report()
	report.Config.File = n.poolFile
	return report
}

// State is what its agent would publish.
func (n *Node) State() *fit.State {
	report := n.Report()
	return &fit.State{
		Ready:    true,
		Machine:  report.Machine,
		PoolFile: n.poolFile,
		Holdings: fit.Holdings(report, func(uid string) bool { return n.Pods[uid] != nil }),
	}
}
