package kubectl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/kube/summary"
)

const (
	defaultNamespace = "corral-system"
	chartPods        = "app.kubernetes.io/name=corral"
	componentLabel   = "app.kubernetes.io/component"
)

// diagnosis is the result of `doctor`.
type diagnosis struct {
	Findings []finding `json:"findings"`
}

// A finding is one result, with all the nodes that have it.
type finding struct {
	summary.Finding
	Nodes []string `json:"nodes,omitempty"`
}

func result(level render.Level, check, message, fix string) summary.Finding {
	return summary.Finding{Check: check, Level: string(level), Message: message, Fix: fix}
}

func doctorCommand(o *options) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check corral's pods and every node, and say how to fix each finding",
		Long: "Check corral's pods and every node, and say how to fix each finding.\n" +
			"--namespace names corral's own, and is " + defaultNamespace + " by default.",
		Args: arguments(0, "no argument"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			api, err := o.connect()
			if err != nil {
				return err
			}
			findings, err := diagnose(cmd.Context(), api, cmp.Or(o.overrides.Context.Namespace, defaultNamespace))
			if err != nil {
				return err
			}
			if err := show(cmd, o, diagnosis{Findings: findings}, drawDiagnosis); err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f finding) bool { return f.Level == string(render.Error) }) {
				return errReported
			}
			return nil
		},
	}
}

func diagnose(ctx context.Context, api *client.Client, namespace string) ([]finding, error) {
	nodes, err := readNodes(ctx, api, "")
	if errors.Is(err, errNotInstalled) {
		missing := result(render.Error, "chart", "this cluster has no NodeStates", "install corral's chart, or upgrade it")
		return []finding{{Finding: missing}}, nil
	}
	if err != nil {
		return nil, err
	}
	var pods []*corev1.Pod
	err = api.Pods(namespace).Each(ctx, client.Selector{Labels: chartPods}, func(pod *corev1.Pod) {
		if !podspec.Ended(pod) && pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
		}
	})
	if err != nil {
		return nil, withAdvice(err)
	}
	if !slices.ContainsFunc(pods, isNodePod) {
		message := fmt.Sprintf("namespace %q has no pod of corral's DaemonSet", namespace)
		fix := "name corral's namespace with --namespace, or see the DaemonSet's events"
		return []finding{{Finding: result(render.Error, "pods", message, fix)}}, nil
	}
	return slices.Concat(checkPods(pods), checkNodes(nodes, pods)), nil
}

// checkPods has a finding for each of the chart's components.
func checkPods(pods []*corev1.Pod) []finding {
	byComponent := map[string][]*corev1.Pod{}
	for _, pod := range pods {
		component := pod.Labels[componentLabel]
		byComponent[component] = append(byComponent[component], pod)
	}
	var findings []finding
	for _, component := range slices.Sorted(maps.Keys(byComponent)) {
		findings = append(findings, finding{Finding: checkComponent(component, byComponent[component])})
	}
	return findings
}

func checkComponent(component string, pods []*corev1.Pod) summary.Finding {
	unready := slices.DeleteFunc(slices.Clone(pods), isReady)
	message := fmt.Sprintf("%s: %d of %d ready", component, len(pods)-len(unready), len(pods))
	if len(unready) == 0 {
		return result(render.OK, "pods", message, "")
	}
	level := render.Warning
	if len(unready) == len(pods) {
		level = render.Error
	}
	fix := fmt.Sprintf("see `kubectl -n %s describe pod %s`", unready[0].Namespace, unready[0].Name)
	return result(level, "pods", message, fix)
}

func isNodePod(pod *corev1.Pod) bool { return pod.Labels[componentLabel] == "node" }

func isReady(pod *corev1.Pod) bool {
	ready := podspec.Condition(pod, corev1.PodReady)
	return ready != nil && ready.Status == corev1.ConditionTrue
}

// checkNodes gives the nodes that have the same result one finding.
func checkNodes(nodes []*node, pods []*corev1.Pod) []finding {
	hasPod := map[string]bool{}
	for _, pod := range pods {
		if isNodePod(pod) {
			hasPod[pod.Spec.NodeName] = true
		}
	}
	var findings []finding
	index := map[summary.Finding]int{}
	for _, n := range nodes {
		for _, f := range resultsOf(n, hasPod[n.Name]) {
			if _, seen := index[f]; !seen {
				index[f] = len(findings)
				findings = append(findings, finding{Finding: f})
			}
			findings[index[f]].Nodes = append(findings[index[f]].Nodes, n.Name)
		}
	}
	return findings
}

// resultsOf returns a node's own findings, or why it has none.
func resultsOf(n *node, hasPod bool) []summary.Finding {
	one := func(level render.Level, message, fix string) []summary.Finding {
		return []summary.Finding{result(level, "node", message, fix)}
	}
	switch {
	case !hasPod:
		return one(render.Warning, "corral does not run here",
			"if it should, see the chart's nodeSelector, affinity and tolerations")
	case n.State == absent:
		return one(render.Warning, "corral's pod is here, but has published nothing",
			"unless this is a dry run, see the log of the container agent")
	case n.State == notReady:
		return one(render.Warning, "the node is not ready, so corral's findings may be old", "see the node's conditions")
	case n.State == stale:
		return one(render.Error, "corral's agent has stopped reporting", "see the log of the container agent")
	case n.State == summary.Down:
		return one(render.Error, "corral's daemon does not answer its agent", "see the log of the container corral")
	case n.State == unreadable:
		return one(render.Warning, strings.Join(n.Warnings, "; "),
			"wait for the upgrade to finish, and use the plugin of the chart's release")
	case len(n.Findings) == 0:
		return one(render.Warning, "the daemon has not examined the node", "see the log of the container agent")
	default:
		return n.Findings
	}
}

func drawDiagnosis(w io.Writer, d diagnosis, style render.Style) error {
	items := make([]render.Item, len(d.Findings))
	for i, f := range d.Findings {
		items[i] = render.Item{Level: render.Level(f.Level), Name: f.Check, Message: f.Message, Fix: f.Fix}
		if f.Nodes != nil {
			items[i].Message = someOf(f.Nodes) + ": " + f.Message
		}
	}
	return render.Checklist(w, items, style)
}
