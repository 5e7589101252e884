package extender

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/kube/run"
)

// MaxRequestBytes fits the largest pod, and the names of 15,000 nodes.
const MaxRequestBytes = 8 << 20

// Extender answers the scheduler. Only Cluster is required.
type Extender struct {
	*Cluster
	Ready func() bool // whether the cluster has been read; until then, only pods that do not need corral pass
	Get   func(ctx context.Context, args *extenderv1.ExtenderBindingArgs) (*corev1.Pod, error)
	Bind  func(context.Context, *corev1.Binding) error

	// Refuse returns the reasons of the nodes that a pod may not go to, whatever their CPUs.
	Refuse func(pod *corev1.Pod, nodes []string) map[string]string
	Power  func(ctx context.Context, pod *corev1.Pod, nodes []string) []int64
}

var errStarting = errors.New(
	"corral's extender is still reading the cluster; if this lasts, check that its CRD and its role are installed")

// Routes returns the verbs, and the probes.
func (e *Extender) Routes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.Handle("GET /readyz", run.Probe(e.ready))
	routes.Handle("GET /livez", run.Probe(func() error { return nil }))
	routes.Handle("POST /preempt", run.JSON(MaxRequestBytes, e.preempt))
	routes.Handle("POST /filter", run.JSON(MaxRequestBytes, e.filter))
	routes.Handle("POST /bind", run.JSON(MaxRequestBytes, e.bind))
	routes.Handle("POST /prioritize", prioritize(e.score))
	if e.Power != nil {
		routes.Handle("POST /power", prioritize(e.Power))
	}
	return routes
}

func (e *Extender) ready() error {
	if e.Ready != nil && !e.Ready() {
		return errStarting
	}
	return nil
}

func unpack(args *extenderv1.ExtenderArgs) (*corev1.Pod, []string, error) {
	if args.Pod == nil || args.NodeNames == nil {
		return nil, nil, errors.New("it needs Pod and NodeNames; give the extender nodeCacheCapable: true")
	}
	return args.Pod, *args.NodeNames, nil
}

func (e *Extender) filter(_ context.Context, args *extenderv1.ExtenderArgs) (*extenderv1.ExtenderFilterResult, error) {
	pod, nodes, err := unpack(args)
	if err != nil {
		return nil, err
	}
	starting := e.ready()
	if starting != nil && e.needsCorral(pod) {
		return &extenderv1.ExtenderFilterResult{Error: starting.Error()}, nil //nolint:nilerr // a well-formed request
	}
	nodes, barred := e.bar(pod, nodes)
	if starting != nil {
		return &extenderv1.ExtenderFilterResult{NodeNames: &nodes, FailedAndUnresolvableNodes: barred}, nil
	}
	podspec.Trim(pod)
	accepted, reasons := e.Filter(pod, nodes)
	maps.Copy(reasons, barred)
	// The scheduler's preemption knows nothing of CPUs, so it would find no victim.
	return &extenderv1.ExtenderFilterResult{NodeNames: &accepted, FailedAndUnresolvableNodes: reasons}, nil
}

func (e *Extender) needsCorral(pod *corev1.Pod) bool { return e.read(pod, noPlan).NeedsCorral() }

// bar takes the nodes that Refuse names out of a list, and returns their reasons.
func (e *Extender) bar(pod *corev1.Pod, nodes []string) (open []string, barred map[string]string) {
	if e.Refuse == nil {
		return nodes, nil
	}
	barred = e.Refuse(pod, nodes)
	return slices.DeleteFunc(nodes, func(name string) bool { return barred[name] != "" }), barred
}

func (e *Extender) preempt(
	_ context.Context, args *extenderv1.ExtenderPreemptionArgs,
) (*extenderv1.ExtenderPreemptionResult, error) {
	proposed := args.NodeNameToMetaVictims
	if args.Pod == nil || proposed == nil {
		return nil, errors.New("it needs Pod and NodeNameToMetaVictims; give the extender nodeCacheCapable: true")
	}
	nodes, _ := e.bar(args.Pod, slices.Collect(maps.Keys(proposed)))
	switch {
	case e.ready() == nil:
		victims := make(map[string][]types.UID, len(nodes))
		for _, name := range nodes {
			victims[name] = uidsOf(proposed[name])
		}
		nodes = e.Preempt(args.Pod, victims)
	case e.needsCorral(args.Pod):
		nodes = nil
	}
	kept := make(map[string]*extenderv1.MetaVictims, len(nodes))
	for _, name := range nodes {
		kept[name] = proposed[name]
	}
	return &extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: kept}, nil
}

func uidsOf(victims *extenderv1.MetaVictims) []types.UID {
	if victims == nil {
		return nil
	}
	var uids []types.UID
	for _, pod := range victims.Pods {
		if pod != nil {
			uids = append(uids, types.UID(pod.UID))
		}
	}
	return uids
}

func (e *Extender) score(_ context.Context, pod *corev1.Pod, nodes []string) []int64 {
	if e.ready() != nil {
		return make([]int64, len(nodes))
	}
	return e.Score(pod, nodes)
}

func prioritize(score func(context.Context, *corev1.Pod, []string) []int64) http.Handler {
	answer := func(ctx context.Context, args *extenderv1.ExtenderArgs) (extenderv1.HostPriorityList, error) {
		pod, nodes, err := unpack(args)
		if err != nil {
			return nil, err
		}
		list := make(extenderv1.HostPriorityList, len(nodes))
		for i, points := range score(ctx, pod, nodes) {
			list[i] = extenderv1.HostPriority{Host: nodes[i], Score: points}
		}
		return list, nil
	}
	return run.JSON(MaxRequestBytes, answer)
}
