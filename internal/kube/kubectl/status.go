package kubectl

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/topology"
)

// nodeStatus is the result of `status`.
type nodeStatus struct {
	*node
	Machine *topology.Machine `json:"machine"`
}

func statusCommand(o *options) *cobra.Command {
	return &cobra.Command{
		Use:   "status NODE",
		Short: "Show who holds which CPU of a node, and what is free",
		Args:  arguments(1, "one argument, a node"),
		RunE: func(cmd *cobra.Command, args []string) error {
			api, err := o.connect()
			if err != nil {
				return err
			}
			s, err := readStatus(cmd.Context(), api, strings.TrimPrefix(args[0], "node/"))
			if err != nil {
				return err
			}
			return show(cmd, o, s, drawStatus)
		},
	}
}

func readStatus(ctx context.Context, api *client.Client, name string) (nodeStatus, error) {
	if problems := validation.IsDNS1123Subdomain(name); problems != nil {
		return nodeStatus{}, fmt.Errorf("%q cannot be a node's name; `kubectl corral nodes` lists them", name)
	}
	nodes, err := readNodes(ctx, api, name)
	if err != nil {
		return nodeStatus{}, err
	}
	if len(nodes) == 0 {
		return nodeStatus{}, fmt.Errorf("there is no node %q; `kubectl corral nodes` lists them", name)
	}
	n := nodes[0]
	if n.State == absent {
		return nodeStatus{}, fmt.Errorf("corral has published nothing of node %q; see `kubectl corral doctor`", name)
	}
	machine, err := machineOf(n.object)
	if err != nil {
		return nodeStatus{}, fmt.Errorf("the NodeState %q is malformed: %w", name, err)
	}
	return nodeStatus{node: n, Machine: machine}, nil
}

func machineOf(object *client.NodeState) (*topology.Machine, error) {
	state, err := object.State()
	if err != nil {
		return nil, err
	}
	return state.Machine, state.Machine.Check()
}

func drawStatus(w io.Writer, s nodeStatus, style render.Style) error {
	report := &status.Report{Machine: s.Machine, Reserved: s.Reserved, Claims: s.Claims, Warnings: s.Warnings}
	for _, p := range s.Pools {
		report.Pools = append(report.Pools, p.Status())
	}
	for _, c := range s.Containers {
		report.Containers = append(report.Containers, c.Status())
	}
	fields := []render.Field{
		{Name: "Node", Value: s.Name},
		{Name: "State", Value: string(s.State)},
		{Name: "Why", Value: s.StandingBack},
		{Name: "Runtime", Value: strings.TrimSpace(s.Runtime.Name + " " + s.Runtime.Version)},
		{Name: "Config", Value: s.PoolFile},
		{Name: "Rejected", Value: s.PoolError},
	}
	return render.Published(w, fields, report, style)
}
