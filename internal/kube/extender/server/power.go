package server

import (
	"context"
	"errors"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/extender"
	"github.com/corral-nri/corral/internal/kube/extender/wao"
	"github.com/corral-nri/corral/internal/kube/extender/wao/spread"
)

// addPower lets the extender score by power, and spread ReplicaSets. argsFile is optional.
func addPower(
	ctx context.Context, api *client.Client, argsFile string, e *extender.Extender, nodes *client.Mirror[*corev1.Node],
) (*wao.Scorer, error) {
	var text []byte
	var readErr error
	if argsFile != "" {
		text, readErr = os.ReadFile(argsFile)
	}
	args, parseErr := wao.ParseArgs(text)
	if err := errors.Join(readErr, parseErr); err != nil {
		return nil, fmt.Errorf("--power-args: %w", err)
	}
	scorer, err := wao.New(ctx, api, args, wao.Cluster{
		Node:  func(name string) *corev1.Node { return nodes.Get("", name) },
		Nodes: nodes.All,
		Pods:  e.Pods,
		Curve: e.Curve,
	})
	if err != nil {
		return nil, err
	}
	spreader := spread.New(ctx, api, nodes.All, e.Pods)
	e.Power = scorer.Score
	e.Refuse = func(pod *corev1.Pod, candidates []string) map[string]string {
		err := scorer.Refuse(pod)
		if err == nil {
			return spreader.Refuse(pod, candidates)
		}
		reasons := make(map[string]string, len(candidates))
		for _, name := range candidates {
			reasons[name] = "corral: " + err.Error()
		}
		return reasons
	}
	return scorer, nil
}
