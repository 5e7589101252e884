package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/agent/publish"
	"github.com/corral-nri/corral/internal/kube/kubectl"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/apiserver"
	"github.com/corral-nri/corral/internal/testkit/fleet"
)

// A published cluster is an API server that has the NodeStates of a fleet.
type published struct {
	*apiserver.Server
	size       int
	kubeconfig string
}

func newPublished(s *setup, kinds []*fleet.Node, size int) (*published, error) {
	dir, err := os.MkdirTemp(s.dir, "kubectl")
	if err != nil {
		return nil, err
	}
	p := &published{Server: apiserver.Start(apiserver.Nodes, apiserver.NodeStates), size: size}
	p.kubeconfig, err = p.WriteKubeconfig(dir, "")
	for kind, n := range kinds {
		report := n.Report()
		report.Mode = status.Active
		report.Connected = true
		for i := range size / len(kinds) {
			err = errors.Join(err, p.add(fmt.Sprintf("node-%d-%d", kind, i), report, n.Pods))
		}
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *published) add(name string, report *status.Report, pods map[string]*corev1.Pod) error {
	object := &corev1.Node{}
	object.Name = name
	object.Labels = map[string]string{mark.ReadyLabel: "true"}
	node := publish.Node{Object: object, Report: report, Pods: pods, State: fit.State{Ready: true}}
	state, err := node.NodeState()
	if err != nil {
		return err
	}
	return errors.Join(p.Add(apiserver.Nodes, object), p.Add(apiserver.NodeStates, state))
}

// list runs the command in this process, so that no fixed cost of starting one flatters the ratio.
func (p *published) list() (time.Duration, error) {
	var out bytes.Buffer
	began := time.Now()
	exit := kubectl.Run(context.Background(), []string{"nodes", "--kubeconfig", p.kubeconfig}, &out, os.Stderr)
	took := time.Since(began)
	rows := bytes.Count(out.Bytes(), []byte(" placing "))
	if exit != 0 || rows != p.size {
		return 0, fmt.Errorf("it lists %d of %d nodes, with exit status %d", rows, p.size, exit)
	}
	return took, nil
}

func benchKubectl(s *setup) error {
	kinds := fillNodes()
	large, err := newPublished(s, kinds, 5000)
	if err != nil {
		return err
	}
	defer large.Close()
	small, err := newPublished(s, kinds, 500)
	if err != nil {
		return err
	}
	defer small.Close()
	times, err := interleave(9, large.list, small.list)
	if err != nil {
		return err
	}
	times.print("kubectl corral nodes, 5,000 nodes", "500 nodes", 12)
	return nil
}
