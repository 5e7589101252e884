package kubectl

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/kube/summary"
	"github.com/corral-nri/corral/internal/status"
)

const mostEvents = 10

// explanation is the result of `explain`.
type explanation struct {
	Namespace string   `json:"namespace"`
	Pod       string   `json:"pod"`
	Node      string   `json:"node,omitempty"`
	Verdict   verdict  `json:"verdict"`
	Asks      []string `json:"asks,omitempty"`
	Why       []string `json:"why"`
	Events    []event  `json:"events,omitempty"` // the latest that concern corral, oldest first

	// These are only for those who may read the NodeStates.
	Containers []summary.Container `json:"containers,omitempty"`
	Claims     []status.Claim      `json:"claims,omitempty"`
	Trials     []trial             `json:"trials,omitempty"`
}

type event struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func explainCommand(o *options) *cobra.Command {
	return &cobra.Command{
		Use:   "explain POD",
		Short: "Say whether a pod is pinned, or why it waits",
		Args:  arguments(1, "one argument, a pod"),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := strings.TrimPrefix(args[0], "pod/")
			if strings.Contains(name, "/") {
				return usageError(cmd, fmt.Errorf("%q is no pod's name; give its namespace with -n", name))
			}
			api, err := o.connect()
			if err != nil {
				return err
			}
			pod, err := o.readPod(cmd.Context(), api, name)
			if err != nil {
				return err
			}
			e, err := explain(cmd.Context(), api, pod)
			if err != nil {
				return err
			}
			return show(cmd, o, e, drawExplanation)
		},
	}
}

// readPod looks in the namespace that the flags or the kubeconfig name.
func (o *options) readPod(ctx context.Context, api *client.Client, name string) (*corev1.Pod, error) {
	namespace, _, err := o.kubeconfig().Namespace()
	if err != nil {
		return nil, err
	}
	pod, err := api.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("namespace %q has no pod %q; name another with -n", namespace, name)
	}
	return pod, err
}

// explain adds to what the pod itself tells whatever the user may read.
func explain(ctx context.Context, api *client.Client, pod *corev1.Pod) (*explanation, error) {
	e := &explanation{Namespace: pod.Namespace, Pod: pod.Name, Node: pod.Spec.NodeName, Asks: asksOf(pod)}
	e.Verdict, e.Why = judge(pod)
	var err error
	e.Events, err = eventsOf(ctx, api, pod)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	switch e.Verdict {
	case ended:
		return e, nil
	case unscheduled:
		err = e.addCluster(ctx, api, pod)
	default:
		err = e.addNode(ctx, api, pod)
	}
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return e, nil
}

func eventsOf(ctx context.Context, api *client.Client, pod *corev1.Pod) ([]event, error) {
	kinds := []string{"source=corral"}
	if len(pod.Spec.ResourceClaims) > 0 {
		kinds = append(kinds, "reason="+failedPrepare)
	}
	var objects []*corev1.Event
	for _, kind := range kinds {
		selector := client.Selector{Fields: kind + ",involvedObject.uid=" + string(pod.UID)}
		found, err := api.Events(pod.Namespace).List(ctx, selector)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	slices.SortStableFunc(objects, func(a, b *corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	var events []event
	for _, object := range objects {
		events = append(events, event{Reason: object.Reason, Message: object.Message})
	}
	events = slices.Compact(events)
	return events[max(0, len(events)-mostEvents):], nil
}

// addCluster adds what all nodes say to a pod that has none.
func (e *explanation) addCluster(ctx context.Context, api *client.Client, pod *corev1.Pod) error {
	s, err := readCluster(ctx, api)
	if err != nil {
		return err
	}
	e.Why = append(whyUnscheduled(pod, s.ceilings), describeRejections(s.rejected...)...)
	if s.lacksClaimOf(pod) {
		e.Why = append(e.Why, "One of its ResourceClaims does not exist yet, and the scheduler waits for that.")
		return nil
	}
	e.Trials = s.tryEverywhere(pod)
	return nil
}

// addNode adds what a pod's node has published.
func (e *explanation) addNode(ctx context.Context, api *client.Client, pod *corev1.Pod) error {
	object, err := api.NodeStates().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	n := nodeOf(object)
	e.Why = append(e.Why, describeRejections(n)...)
	uids := []string{string(pod.UID), podspec.RuntimeUID(pod)}
	e.Containers = slices.DeleteFunc(n.Containers, func(c summary.Container) bool {
		return c.Namespace != pod.Namespace || !slices.Contains(uids, c.PodUID)
	})
	e.Claims = slices.DeleteFunc(n.Claims, func(c status.Claim) bool {
		return !slices.Contains(c.PodUIDs, string(pod.UID))
	})
	return nil
}

func drawExplanation(w io.Writer, e *explanation, style render.Style) error {
	var events, trials []string
	for _, event := range e.Events {
		events = append(events, event.Reason+": "+event.Message)
	}
	for _, t := range e.Trials {
		answer := cmp.Or(t.Refusal, "corral has no objection, so the scheduler has a reason of its own")
		trials = append(trials, someOf(t.Nodes)+": "+answer)
	}
	fields := slices.Concat(
		[]render.Field{{Name: "Verdict", Value: string(e.Verdict)}, {Name: "Node", Value: e.Node}},
		list("Asks", e.Asks),
		list("Detail", e.Why),
		list("Nodes", trials),
		list("Events", events),
	)
	if err := render.Fields(w, e.Namespace+"/"+e.Pod, fields, style); err != nil {
		return err
	}
	if len(e.Containers) == 0 && len(e.Claims) == 0 {
		return nil
	}
	var containers []status.Container
	for _, c := range e.Containers {
		containers = append(containers, c.Status())
	}
	fmt.Fprintln(w)
	return render.Explain(w, render.Explanation{Containers: containers, Claims: e.Claims}, style)
}

// list returns a field for each value, of which the first has the name.
func list(name string, values []string) []render.Field {
	var fields []render.Field
	for _, value := range values {
		fields = append(fields, render.Field{Name: name, Value: value})
		name = ""
	}
	return fields
}
